"""Importing this in a worker replaces extraction by a wait. Its replies make catalog rows of the real size."""

import random
import time

from scenedex_storage.format.objects import Ref
from scenedex_storage.format.shards import shard_key
from scenedex_workers.tasks import extract
from scenedex_workers.tasks.messages import Extracted, Shard


def wait(request, objects):
    time.sleep(0.01)
    images = [Extracted(random.getrandbits(64), random.getrandbits(64), 4000, 3000) for _ in request.items]
    return Shard(
        images, Ref(shard_key(random.getrandbits(64)), 0, 0, len(images), tuple(request.recipe.families)), None
    )


extract.extract = wait
