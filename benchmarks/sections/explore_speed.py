"""At 100,000 images: `clusters` and `sample` from the shell."""

from fixtures import copy_of, crops, store_of
from measuring import command, report

from scenedex import Collection, Filter


def measure(given, scratch):
    source = crops(given)
    store = copy_of(store_of(given, source), scratch)
    for options in ((), ("-k", 25), ("-k", 1000)):
        ran = command("clusters", *options, "--store", store)
        name = f"clusters, {len(ran.answer):,} {'asked for' if options else 'by its own choice'}"
        report(name, ran.seconds, "s", most=20)
        report("its peak memory", ran.peak, "GB", most=2)
    for name, cleared in (("nine tenths labelled", source / "0"), ("no labels", source)):
        Collection(store).label(None, None, filter=Filter(under=cleared), fit=cleared == source)
        ran = command("sample", 30, "--store", store)
        report(f"sample 30, {name}", ran.seconds, "s")
        report("its peak memory", ran.peak, "GB", most=2)
