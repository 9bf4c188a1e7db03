"""The quick tests of the bucket's script once more, with the real rclone and a real S3 server."""

import json
import os

import pytest

from moorage.base.objects import digest
from tests.live.images import RCLONE, busybox, conda
from tests.programs import test_bucket
from tests.released.release import LAST, unpack

globals().update({name: one for name, one in vars(test_bucket).items() if name.startswith("test_")})


@pytest.fixture
def owner(s3, tmp_path, request):
    variables = {
        "PATH": os.pathsep.join(map(str, (conda(RCLONE), busybox()["/bin"]))),
        "RCLONE_S3_PROVIDER": "Other",
        "RCLONE_S3_ENDPOINT": s3.endpoint,
        "RCLONE_S3_ACCESS_KEY_ID": s3.key_id,
        "RCLONE_S3_SECRET_ACCESS_KEY": s3.key,
    }
    return test_bucket.Owner(s3.bucket(digest(request.node.name)[:16]), tmp_path, variables)


def test_the_one_before_a_drop_stays_until_its_mark_is_deleted(owner):
    large = owner.take(amount=10**12)
    for _ in range(3):
        owner.take()
    assert [one.is_kept for one in owner.listed()] == [True, False, False]
    owner.bucket.delete(f"p/{large.id}/kept")
    owner.take()
    assert [one.is_kept for one in owner.listed()] == [False, False]


def test_what_the_last_release_took_is_listed_with_its_environment_and_stays(owner, tmp_path):
    earlier = unpack(LAST, tmp_path) / "src/moorage/components/shared/backups"
    manifest = {"metadata": {"annotations": {"env": "no"}, "env": "prod", "name": "t"}, "spec": {}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest, indent=1, sort_keys=True))
    old = owner.take(programs=earlier)
    _, *newer = (owner.take(ENVIRONMENT="prod") for _ in range(3))
    assert [(one.id, one.environment, one.is_whole) for one in owner.listed()] == [
        (one.id, "prod", True) for one in (old, *newer)
    ]
    owner.fetch(BACKUP=old.id)
