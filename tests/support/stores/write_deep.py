"""Write a small store of deep features with the installed release, for later ones to open.

Run it from a checkout of the release: `python tests/support/stores/write_deep.py OUT.tar.xz`.
"""

import shutil
import sys
import tarfile

from write import WORK, Collection, anonymous, write_scenes

if __name__ == "__main__":
    WORK.mkdir()
    try:
        write_scenes(WORK / "pictures", 4)
        Collection(WORK / "store", workers=1).ingest(WORK / "pictures", features="deep")
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            archive.add(WORK / "store", "store", filter=anonymous)
    finally:
        shutil.rmtree(WORK)
