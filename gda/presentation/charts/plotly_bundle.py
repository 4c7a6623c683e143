"""A reduced plotly.js bundle, about a quarter of the installed one, with only the trace types in use."""

import re
from importlib.resources import files

# The bundle defines its modules in dependency order: the core with scatter; bar, box and heatmap; about forty other
# trace types, mostly maps and 3-D; and an index module that registers them all.
_INDEX_MODULE_PATTERN = re.compile(
    rb"var [\w$]+=\w+\(\([\w$,]+\)=>\{var [\w$]+=[\w$]+\(\);[\w$]+\.register\(\["
    rb"[\w$]+\(\),[\w$]+\(\),(?P<heatmap>[\w$]+)\(\)(?P<others>[^\]]+)\]"
)


def build_plotly_bundle() -> bytes:
    """Return plotly.js without the trace types after heatmap. Depends on the version pinned in requirements.txt."""
    bundle = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    index = _INDEX_MODULE_PATTERN.search(bundle, bundle.rindex(b".register([") - 100)
    assert index, "plotly.min.js has no index module that matches _INDEX_MODULE_PATTERN"
    heatmap_end = bundle.index(b"});", bundle.index(b"var %s=" % index["heatmap"])) + len(b"});")
    return bundle[:heatmap_end] + bundle[index.start() : index.start("others")] + bundle[index.end("others") :]
