"""The patches that `import` writes turn our object into the live one."""

from functools import reduce

import pytest

from moorage.base.trees import patched
from moorage.importing.remainder import object_patches

FIRST, SECOND = ({"name": "data", "mountPath": folder} for folder in ("/a", "/b"))


@pytest.mark.parametrize(
    ("ours", "live"),
    [
        ([FIRST], [SECOND]),
        ([FIRST], [FIRST, SECOND]),
        ([FIRST, SECOND], [FIRST]),
        ([FIRST, SECOND], [FIRST, SECOND | {"readOnly": True}]),
        ([FIRST, SECOND | {"readOnly": True}], [FIRST, SECOND]),
    ],
)
def test_mounts_of_one_volume(ours, live):
    before, after = ({"spec": {"volumeMounts": mounts}} for mounts in (ours, live))
    assert reduce(patched, object_patches(before, after, []), before) == after
