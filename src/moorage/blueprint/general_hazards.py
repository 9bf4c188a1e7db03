"""The hazards that the engines raise, whatever the kind.

A kind that raises one of them too, or can say more about it, lists a copy with its own texts.
"""

from moorage.blueprint.rules import HazardType

DELETE_DATA = HazardType(
    "delete-data",
    raised_by="Removing a volume, a Namespace or another data holder",
    effect="Its data is lost",
)
LOST_DATA = HazardType(
    "lost-data",
    raised_by="A volume or another data holder that is gone, or is not the one on record",
    effect="The system starts empty, and passes for healthy",
)
MOVE_DATA = HazardType(
    "move-data",
    raised_by="Another claim, folder, schema or Keeper for a store's data, by whatever means",
    effect="The data stays behind, and the system starts without it",
)
SHORTEN_RETENTION = HazardType(
    "shorten-retention",
    raised_by="Keeping workflows, backups, samples or logs for less long",
    effect="The older ones are deleted",
)
CHANGE_ENVIRONMENT = HazardType(
    "change-environment",
    raised_by="Applying or destroying with another `metadata.env` than the installation has, or "
    "restoring a backup of another",
    effect="One environment gets the settings or the data of another",
)
CHANGED_DEFAULT = HazardType(
    "changed-default",
    raised_by="Leaving out a field whose default is not what runs",
    effect="Clients are cut off, or data is left behind",
    overridable=False,
    comes_with_upgrade=True,
)
LEFT_OPEN = HazardType(
    "left-open",
    raised_by="An ingress with no login, credentials in plain text, or a like choice that the "
    "manifest does not write out",
    effect="Strangers get in, or read a secret",
    overridable=False,
)
DELETE_NEEDED = HazardType(
    "delete-needed",
    raised_by="Deleting a Secret or class that a manifest of the run names",
    effect="That installation lacks what it refers to",
    overridable=False,
)
NEEDED_ELSEWHERE = HazardType(
    "needed-elsewhere",
    raised_by="Deleting a Secret or class that an installation outside the run names",
    effect="That installation lacks what it refers to",
)
DELETE_KEPT = HazardType(
    "delete-kept",
    raised_by="Deleting or replacing the owner of a volume or password that should be kept",
    effect="Kubernetes deletes that too",
)
DROP_SETTINGS = HazardType(
    "drop-settings",
    raised_by="Adopting a release or an object, or replacing one that was edited with kubectl",
    effect="The settings that the manifest lacks are removed",
)
DELETE_CRD = HazardType(
    "delete-crd",
    raised_by="Deleting a CRD that still has objects",
    effect="They are deleted with it",
)
REPLACE_CRDS = HazardType(
    "replace-crds",
    raised_by="Replacing a CRD that someone else installed with one that has fewer fields",
    effect="Those fields vanish from its objects",
)
OMITTED_VERSION = HazardType(
    "omitted-version",
    raised_by="No version in the manifest, while the default is not the installed one",
    effect="The version changes unasked",
    overridable=False,
)
TAKE_VOLUMES = HazardType(
    "take-volumes",
    raised_by="New pods on another installation's volumes, or on a stranger's claims",
    effect="They start on data that was not checked against the manifest",
)
LOST_PASSWORD = HazardType(
    "lost-password",
    raised_by="Deleting a generated password that the data store still expects",
    effect="A new password does not open the store",
)
TAKE_FROM_GITOPS = HazardType(
    "take-from-gitops",
    raised_by="Adopting or destroying objects with the marks of Flux or Argo CD",
    effect="If that tool still manages them from another cluster, it undoes the run",
)
UNCHECKED = HazardType(
    "unchecked",
    raised_by="Lacking the right to read what a check needs",
    effect="Another hazard may go unseen",
)
OVERWRITE_DATA = HazardType(
    "overwrite-data",
    raised_by="Restoring a backup into an installation that exists",
    effect="What was written since is replaced. A copy of it goes to the bucket first",
)
DISCARD_DATA = HazardType(
    "discard-data",
    raised_by="The same with no copy, for data that can no longer be read",
    effect="What was written since is lost",
)
CONNECT_CLONE = HazardType(
    "connect-clone",
    raised_by="Restoring another installation's queue tables, and what writes into other systems. "
    "Unless allowed, they are left out",
    effect="It takes its source's messages, and writes where that does",
)
UNFINISHED_RESTORE = HazardType(
    "unfinished-restore",
    raised_by="Applying while a restore has loaded only part of a backup",
    effect="The system starts on that part",
)
MIX_LOGINS = HazardType(
    "mix-logins",
    raised_by="Rolling back to another user, host or type of password, while the variable or file "
    "of its secret holds what the present one uses",
    effect="It logs in with a pair that may never have existed",
)
UNFINISHED_OPERATION = HazardType(
    "unfinished-operation",
    raised_by="Applying, or starting another operation, while one of `operate` has not finished",
    effect="That one is given up halfway",
)
CHANGE_LOCATION = HazardType(
    "change-location",
    raised_by="Another region for a resource on Azure",
    effect="Azure cannot move it",
    overridable=False,
)

# Every entry holds on Kubernetes, unless it is for Azure only.
AZURE_ONLY = (CHANGE_LOCATION,)
ON_AZURE = (LEFT_OPEN, DELETE_DATA, UNCHECKED, *AZURE_ONLY)
