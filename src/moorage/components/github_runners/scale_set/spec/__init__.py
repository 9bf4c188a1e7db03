"""The model of KubernetesGhaRunnerScaleSet."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from moorage.components.github_runners.arc import CHART_VERSIONS
from moorage.components.github_runners.scale_set.spec.pods import (
    Container,
    EnvFrom,
    InitContainer,
    Line,
    MountPath,
    Volume,
    VolumeMount,
)
from moorage.components.shared.pods import Pods
from moorage.components.shared.specs import ChartSpec, PlacedSpec
from moorage.components.shared.variables import Variable
from moorage.manifest.fields import (
    Annotations,
    ChartVersion,
    DnsLabel,
    ImageRepository,
    ImageTag,
    Labels,
    ObjectName,
    PullPolicy,
    Resources,
    SecretKey,
    Size,
    matches,
    numbered,
    reads_as_text,
    unique,
)
from moorage.manifest.model import Model, all_defaults, also_called
from moorage.manifest.secret_value import SecretValue

SET_NAME_LIMIT = 45
RUNNER_IMAGE, DAEMON_IMAGE = "ghcr.io/actions/actions-runner", "docker"


def _without_login(url: str) -> str:
    if isinstance(url, str) and "@" in url:
        raise ValueError("must not hold a user name or password")  # so the URL is not shown
    return url.rstrip("/") if isinstance(url, str) else url


ConfigUrl = Annotated[
    str,
    BeforeValidator(_without_login),
    matches(
        r"https://[-\w.]+(:\d+)?(/[-\w.]+){1,2}",
        "https://HOST/ORG, https://HOST/ORG/REPO or https://HOST/enterprises/NAME",
    ),
]
HttpUrl = Annotated[
    str,
    BeforeValidator(_without_login),
    matches(r"https?://[-\w.]+(:\d+)?(/[-\w./]*)?", "an http or https URL"),
]
SetName = Annotated[
    str,
    matches(
        r"[a-z0-9]([-_a-z0-9]*[a-z0-9])?",
        "a name of lower-case letters, digits, '-' and '_'",
        SET_NAME_LIMIT,
    ),
    AfterValidator(reads_as_text),
]
Count = Annotated[int, Field(ge=0, le=999_999)]
AccessModes = Annotated[
    list[Literal["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"]],
    Field(min_length=1),
]


class PatToken(Model):
    token: SecretValue
    """A personal access token. A secretRef must name the key github_token."""


class GithubApp(Model):
    app_id: Annotated[str, matches(r"[\w.]+", "an App id or client id")]
    """The App's id, or its client id."""
    installation_id: Annotated[str, matches(r"\d+", "a number")]
    """The id of its installation in the organization or repository."""
    private_key: SecretValue | None = None
    """The App's key, in PEM form."""
    private_key_base64: SecretValue | None = None
    """The same key in base64, as Planton takes it."""

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if (self.private_key is None) == (self.private_key_base64 is None):
            raise ValueError("needs exactly one of privateKey and privateKeyBase64")
        return self


class ServerCa(Model):
    config_map_name: ObjectName
    """A ConfigMap in the namespace."""
    key: SecretKey = "ca.crt"
    """The key that holds the certificate, in PEM form."""


class ProxyServer(Model):
    url: HttpUrl
    """The proxy's address."""
    credential_secret_name: ObjectName | None = None
    """A Secret in the namespace with the keys username and password."""


class Proxy(Model):
    http: ProxyServer | None = None
    """For plain requests."""
    https: ProxyServer | None = None
    """For TLS requests, which include all those to GitHub."""
    no_proxy: list[Line] = []
    """Hosts and address ranges that are reached directly."""


class Github(Model):
    config_url: ConfigUrl
    """The organization, repository or enterprise, on github.com or on your own server."""
    pat_token: PatToken | None = None
    """Sign in with a token."""
    github_app: GithubApp | None = None
    """Sign in as a GitHub App."""
    existing_secret_name: ObjectName | None = None
    """Your Secret, with github_token or with the three github_app_ keys."""
    server_ca: ServerCa | None = None
    """The authority of an Enterprise Server's certificate, for the listener and the runners."""
    proxy: Proxy | None = None
    """How the controller, the listener and the runners reach GitHub."""

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if sum(map(bool, (self.pat_token, self.github_app, self.existing_secret_name))) != 1:
            raise ValueError("needs exactly one of patToken, githubApp and existingSecretName")
        return self


class Scaling(Model):
    min_runners: Count = 0
    """Idle runners that are kept ready."""
    max_runners: Count = 5
    """The most runners at once. With 0, running jobs finish and no new one starts."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min_runners > self.max_runners:
            raise ValueError(
                f"minRunners {self.min_runners} is above maxRunners {self.max_runners}"
            )
        return self


class Claim(Model):
    storage_class: ObjectName | None = None
    """Defaults to the cluster's default class."""
    access_modes: AccessModes = ["ReadWriteOnce"]
    """With ReadWriteOnce, all pods that use one volume run on one node."""


class WorkVolumeClaim(Claim):
    size: Size = "10Gi"
    """The size of each runner's own work volume."""


class Dind(Model):
    repository: ImageRepository = DAEMON_IMAGE
    """The daemon's image."""
    tag: ImageTag = "dind"
    """Its tag."""
    resources: Resources = all_defaults()
    """Builds and containers run in the daemon, so these bound them. None by default."""
    mtu: Annotated[int, Field(ge=576, le=65535)] | None = None
    """For Docker's networks. Needed where the pod network's MTU is below 1500."""
    registry_mirrors: list[HttpUrl] = []
    """Mirrors of Docker Hub."""
    extra_args: list[Annotated[Line, matches(r"--.+", "an option of dockerd")]] = []
    """Further options of dockerd."""


class ContainerMode(Model):
    type: Annotated[
        Literal["DIND", "KUBERNETES", "KUBERNETES_NO_VOLUME", "DEFAULT"],
        numbered("DEFAULT", "DIND", "KUBERNETES", "KUBERNETES_NO_VOLUME", "DEFAULT"),
    ] = "DEFAULT"
    """How jobs run containers: in a privileged Docker daemon, as pods, or not at all."""
    work_volume_claim: WorkVolumeClaim = all_defaults()
    """For KUBERNETES: the volume that a runner shares with its job's pod."""
    dind: Dind | None = None
    """For DIND: tunes the daemon, and gives it the cache volumes. Needs Kubernetes 1.29."""


class Image(Model):
    repository: ImageRepository = RUNNER_IMAGE
    """An image that holds /home/runner/run.sh."""
    tag: ImageTag = "latest"
    """GitHub stops serving a runner version some weeks after the next one."""
    pull_policy: PullPolicy | None = None
    """Kubernetes' default is Always for `latest`, else IfNotPresent."""


class Runner(Model):
    image: Image = all_defaults()
    """The runner's image."""
    resources: Resources = all_defaults()
    """Defaults: requests 500m and 1Gi, limits 2 and 4Gi."""
    env: Annotated[list[Variable], unique()] = []
    """Variables for the runner and its jobs, in this order."""
    env_from: list[EnvFrom] = []
    """ConfigMaps and Secrets whose keys become variables."""
    volume_mounts: list[VolumeMount] = []
    """Mounts of the volumes, and further ones of the persistent volumes."""
    security_context: dict[str, Any] = {}
    """As Kubernetes takes it. It comes after what pods.security sets."""


class PersistentVolume(Claim):
    name: DnsLabel
    """The claim is called NAME-name, after the manifest."""
    size: Size
    """It can grow, but not shrink."""
    mount_path: MountPath
    """Where it appears in every runner."""
    read_only: bool = False
    """Mount it read-only."""


class ControllerServiceAccount(Model):
    name: ObjectName | None = None
    """The controller's service_account_name output."""
    namespace: DnsLabel | None = None
    """The controller's namespace."""


class RunnerScaleSetSpec(PlacedSpec, ChartSpec):
    """A set of GitHub Actions runners that scales with the queued jobs."""

    helm_chart_version: ChartVersion = also_called("helmChartVersion", "version", CHART_VERSIONS[0])
    """Must be of the controller's minor version."""
    github: Github
    """Where the runners register, and with what credential."""
    scaling: Scaling = all_defaults()
    """How many runners there are."""
    runner_group: Line | None = None
    """The runner group at GitHub. Its default group if left out."""
    runner_scale_set_name: SetName | None = None
    """What workflows write after runs-on. Defaults to metadata.name."""
    scale_set_labels: Annotated[list[Line], unique(str.lower)] = []
    """Further runs-on labels. Needs chart 0.14, and GitHub takes them only at registration."""
    container_mode: ContainerMode = all_defaults()
    """How jobs run containers."""
    runner: Runner = all_defaults()
    """The runner's container."""
    extra_containers: Annotated[list[Container], unique()] = []
    """Further containers in each runner's pod."""
    init_containers: Annotated[list[InitContainer], unique()] = []
    """Containers that run before each runner, in this order."""
    volumes: Annotated[list[Volume], unique()] = []
    """Further volumes of each runner's pod."""
    persistent_volumes: Annotated[list[PersistentVolume], unique()] = []
    """Caches that all runners share."""
    controller_service_account: ControllerServiceAccount = all_defaults()
    """Found in the run's controller manifest, or in the cluster, if left out."""
    service_account_name: ObjectName | None = None
    """The same as pods.serviceAccount.name."""
    pod_security_context: dict[str, Any] | None = None
    """For the runners' pods, after what pods.security sets. It replaces the default, which gives
    persistent and work volumes to the group 123."""
    labels: Labels = {}
    """For the chart's objects. The controller copies them to the runner and listener pods."""
    annotations: Annotations = {}
    """For the chart's objects. They do not reach pods."""
    pod_annotations: Annotations = {}
    """As pods.annotations, but for the runners alone, such as a do-not-evict switch."""

    inherited_help = {
        "pods": "For the runners, the listener and job pods. The account is for the runners alone.",
        "imageRegistry": "A mirror that holds actions/actions-runner and library/docker. The "
        "listener runs the controller's image.",
        "placement": "Which nodes the runners run on.",
        "imagePullSecrets": "Secrets in the namespace that open the runner image's registry.",
    }

    @property
    def runner_pods(self) -> Pods:
        """`pods`, with the fields that say the same for the runners."""
        account = self.pods.service_account
        named = account.model_copy(update={"name": account.name or self.service_account_name})
        annotations = self.pod_annotations | self.pods.annotations
        return self.pods.model_copy(update={"service_account": named, "annotations": annotations})
