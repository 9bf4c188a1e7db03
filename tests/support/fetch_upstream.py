"""Fetches the CRDs, schemas and Planton manifests that tests check against, into the cache.

`make upstream` runs it. It needs git, and npm for GitHub's API description. Every source is pinned
by a commit or a digest, and only the files that are named here are downloaded from a repository.
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import textwrap
from pathlib import Path

from tests.support.upstream import FETCHED

COMMITS = {
    "Altinity/clickhouse-operator": "8d7dc3f2c0f6ef2e4e6be99792dd44cbefeb424c",  # 0.25.6
    "kubernetes-sigs/gateway-api": "477d172e6ac5eccb82b65781ddb8f924afec4170",  # v1.4.1
    "cert-manager/cert-manager": "24e33194fb39488eff2bbf10c6dc640f407cad44",  # v1.21.1
    "prometheus-operator/prometheus-operator": "f8fafd475f3d132e239432ae6172de60a6cb6516",  # 0.93.0
    "external-secrets/external-secrets": "378bdb622ed9712ef4a58370f6a17af033b7d343",  # v2.9.0
    "fluxcd/kustomize-controller": "1324b615da01038e2859cbcde604bd5434f21933",  # v1.9.4
    "fluxcd/helm-controller": "372c34e2b4a455d24ef6cbb8321c82c4533dbbd8",  # v1.6.3
    "fluxcd/source-controller": "092bcff3c9c3f258a44310507201d295ff294ba6",  # v1.9.1
    "argoproj/argo-cd": "109ca7ca71139e514114499d294a492e7910a965",  # v3.5.1
    "Azure/azure-resource-manager-schemas": "a1454431151fd3e9c1b254b1a11d00c2d8474611",
    "plantonhq/openmcf": "c647699f9b2e7a88f44e83eb4871e08d5a02966b",
    "plantonhq/planton": "7767821e5a6646af6b7ae20489670f64e58e929f",
}
CRDS = {
    "Altinity/clickhouse-operator": ["deploy/helm/clickhouse-operator/crds/*installations.*"],
    "kubernetes-sigs/gateway-api": [
        "config/crd/standard/*_gateways.yaml",
        "config/crd/standard/*_httproutes.yaml",
    ],
    "cert-manager/cert-manager": ["deploy/crds/*_certificates.yaml"],
    "external-secrets/external-secrets": [
        "config/crds/bases/*_externalsecrets.yaml",
        "config/crds/bases/*_passwords.yaml",
    ],
    "fluxcd/kustomize-controller": ["config/crd/bases/*_kustomizations.yaml"],
    "fluxcd/helm-controller": ["config/crd/bases/*_helmreleases.yaml"],
    "fluxcd/source-controller": ["config/crd/bases/*_helmrepositories.yaml"],
    "argoproj/argo-cd": ["manifests/crds/application-crd.yaml"],
    "prometheus-operator/prometheus-operator": [
        "example/prometheus-operator-crd/*monitors.yaml",
        "example/prometheus-operator-crd/*_prometheusrules.yaml",
    ],
}
ARM_SCHEMAS = [
    "common/definitions.json",
    "2019-04-01/deploymentTemplate.json",
    "2025-01-01/Microsoft.App.json",
    "2022-04-01/Microsoft.Authorization.json",
    "2021-05-01-preview/Microsoft.Insights.json",
    "2023-01-01/Microsoft.Insights.json",
    "2023-12-01/Microsoft.Insights.json",
    "2023-01-31/Microsoft.ManagedIdentity.json",
    "2023-09-01/Microsoft.OperationalInsights.json",
    "2025-04-01/Microsoft.Resources.json",
    "2025-07-01/Microsoft.Resources.json",
]
GITHUB_API = "@octokit/openapi@24.0.0"
GITHUB_API_SHA256 = "947ca03fcac48ad091aced18dae7a94ad1a75ebcdfa5d6f82dd80b3711e37c8a"
GITHUB_PATHS = re.compile(
    r"/orgs/{org}/(actions/runner(s|-groups).*|installation|repos)|/rate_limit|/installation/token"
    r"|/app/installations/.*|/repos/{owner}/{repo}/actions/runs(/{run_id}/jobs)?"
)
PLANTON_KINDS = {
    "altinityoperator": "clickhouse",
    "clickhouse": "clickhouse",
    "gharunnerscaleset": "github-runners",
    "gharunnerscalesetcontroller": "github-runners",
    "rookcephcluster": "rook-ceph",
    "rookcephoperator": "rook-ceph",
    "temporal": "temporal",
}
# Example manifests, and the pages that hold them.
PLANTON_FILES = {
    "plantonhq/openmcf": [
        "README.md",
        "examples.md",
        "overview.md",
        "iac/pulumi/examples.md",
        "iac/hack/manifest.yaml",
    ],
    "plantonhq/planton": [
        "README.md",
        "catalog-page.md",
        "docs/README.md",
        "presets/*.yaml",
        "e2e/scenarios/*.yaml",
        "iac/hack/manifest.yaml",
    ],
}


def run(*command, folder):
    try:
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError) as problem:
        sys.exit(f"error: `make upstream` needs {command[0]} and the network: {problem}")


def checkout(repository, patterns, scratch):
    """A folder with the files of the pinned commit that match."""
    sys.stdout.write(f"{repository} at {COMMITS[repository][:10]}\n")
    folder = scratch / repository
    folder.mkdir(parents=True)
    for arguments in (
        ["init", "--quiet"],
        ["remote", "add", "origin", f"https://github.com/{repository}"],
        ["sparse-checkout", "set", "--no-cone", *(f"/{pattern}" for pattern in patterns)],
        ["fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", COMMITS[repository]],
        ["checkout", "--quiet", COMMITS[repository]],
    ):
        run("git", *arguments, folder=folder)
    return folder


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def fetch_crds(target, scratch):
    """Each file is named after its CRD."""
    for repository, patterns in CRDS.items():
        for file in checkout(repository, patterns, scratch).rglob("*.yaml"):
            name = re.search(r"^  name: (\S+)", file.read_text("utf-8"), re.MULTILINE)[1]
            save(target / f"{name}.yaml", file.read_bytes())


def fetch_arm_schemas(target, scratch):
    patterns = [f"schemas/{name}" for name in ARM_SCHEMAS]
    folder = checkout("Azure/azure-resource-manager-schemas", patterns, scratch)
    for name in ARM_SCHEMAS:
        save(target / name, (folder / "schemas" / name).read_bytes())


def fetch_github_operations(target, scratch):
    sys.stdout.write(f"{GITHUB_API}\n")
    run("npm", "pack", "--loglevel=error", "--ignore-scripts", GITHUB_API, folder=scratch)
    (archive,) = scratch.glob("*.tgz")
    if (digest := hashlib.sha256(archive.read_bytes()).hexdigest()) != GITHUB_API_SHA256:
        sys.exit(f"error: {GITHUB_API} has the digest {digest}, not {GITHUB_API_SHA256}")
    with tarfile.open(archive) as package:
        api = json.load(package.extractfile("package/generated/api.github.com.json"))
    paths = {path: item for path, item in api["paths"].items() if GITHUB_PATHS.fullmatch(path)}
    components = {name: part for name, part in api["components"].items() if name != "examples"}
    subset = {"paths": paths, "components": components}
    save(target / "runner-operations.openapi.json", json.dumps(subset).encode())


def examples_in(file, kind_folder):
    """Each with a title: the heading that it stands under, or the name of its file."""
    text = file.read_text("utf-8")
    if file.suffix == ".yaml":
        yield f"{file.relative_to(kind_folder).parts[0]} {file.stem}", text
        return
    title = file.stem
    heading_or_block = r"^#+ ([^\n]*)|^( *)```(\w*)\n(.*?)^\2```"
    for heading, _, language, block in re.findall(heading_or_block, text, re.M | re.S):
        title = heading or title
        if language == "yaml":
            yield title, textwrap.dedent(block)


def fetch_planton_manifests(target, scratch):
    kinds = {f"apis/*/*/provider/kubernetes/kubernetes{kind}/v1": kind for kind in PLANTON_KINDS}
    for repository, files in PLANTON_FILES.items():
        root = checkout(repository, [f"{one}/{file}" for one in kinds for file in files], scratch)
        for pattern, kind in kinds.items():
            (folder,) = root.glob(pattern)
            header = rf"^apiVersion: kubernetes\..*\nkind: (Kubernetes)?{kind}(Kubernetes)?$"
            examples = {
                text: title
                for file in sorted(file for file in folder.rglob("*") if file.is_file())
                for title, text in examples_in(file, folder)
                if re.search(header, text, re.MULTILINE | re.IGNORECASE)
            }
            for text, title in examples.items():
                name = "-".join([root.name, *re.findall(r"[a-z0-9]+", title.lower())])
                group = "presets" if title.startswith("presets ") else PLANTON_KINDS[kind]
                save(unused_name(target / group, name), text.encode())


def unused_name(folder, name):
    file, number = folder / f"{name}.yaml", 1
    while file.exists():
        number += 1
        file = folder / f"{name}-{number}.yaml"
    return file


def main():
    stamp, wanted = FETCHED / "fetched-by", hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        FETCHED.parent.mkdir(parents=True, exist_ok=True)
        # Beside its final place, so that a run that fails leaves the earlier files whole.
        with tempfile.TemporaryDirectory(dir=FETCHED.parent) as temporary:
            scratch = Path(temporary)
            result = scratch / "result"
            fetch_crds(result / "crds", scratch)
            fetch_arm_schemas(result / "schemas" / "arm", scratch)
            fetch_github_operations(result / "schemas" / "github", scratch)
            fetch_planton_manifests(result / "corpus", scratch)
            (result / stamp.name).write_text(wanted)
            shutil.rmtree(FETCHED, ignore_errors=True)
            result.rename(FETCHED)
    sys.stdout.write(f"The CRDs, schemas and Planton's manifests are in {FETCHED}\n")


if __name__ == "__main__":
    main()
