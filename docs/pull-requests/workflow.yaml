# Plans a pull request, applies the reviewed plan on merge, and looks for drift at night.
# Copy it to .github/workflows/moorage.yaml. moorage's docs/pull-requests.md has the set-up.
name: moorage

on:
  pull_request:
    types: [opened, reopened, synchronize, edited]
    branches: [main]
    paths: [deploy/**]
  push:
    branches: [main]
    paths: [deploy/**]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      digest:
        description: Apply the plan with this digest, as a refused run has printed it
        required: true
      allow:
        description: Hazards to allow, each as --allow NAME:HAZARD

permissions: {}

defaults:
  run:
    shell: bash

env:
  MANIFESTS: deploy # also under `paths`, above
  PACKAGE: ${{ vars.MOORAGE_PACKAGE }}

jobs:
  plan:
    # A fork gets no secrets, and so no plan.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: moorage-plan-${{ github.event.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$PACKAGE"
      - name: Plan
        env:
          CLUSTER: ${{ secrets.READER_KUBECONFIG }}
          DESCRIPTION: ${{ github.event.pull_request.body }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          export KUBECONFIG=$RUNNER_TEMP/kubeconfig
          (umask 077 && echo "$CLUSTER" > "$KUBECONFIG")
          mapfile -t allow < <(sed -nE 's|^--allow ([-[:alnum:]_./:@]+)\s*$|--allow=\1|p' <<< "$DESCRIPTION")
          echo "<!-- moorage $HEAD ${allow[*]} -->" > "$RUNNER_TEMP/plan.md"
          moorage plan "$MANIFESTS" "${allow[@]}" -o markdown >> "$RUNNER_TEMP/plan.md"
      - name: Comment, also on a refusal or an error
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          gh api "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" \
            --silent --field "body=@$RUNNER_TEMP/plan.md"

  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: production
    permissions:
      contents: read
      pull-requests: read
    concurrency: moorage-apply
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$PACKAGE"
      - name: Find the last plan of the commit that was merged
        id: reviewed
        if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          repository=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY
          merged=$(gh api "$repository/commits/$GITHUB_SHA/pulls" \
            --jq 'map(select(.merged_at))[0] // empty | "\(.number) \(.head.sha)"')
          read -r number head <<< "${merged:?no pull request brought this commit}"
          comment=$(gh api --paginate "$repository/issues/$number/comments" | jq -rs --arg head "$head" '
            add | map(select(.user.login == "github-actions[bot]").body)
            | map(select(startswith("<!-- moorage \($head) "))) | last // ""')
          digest=$(sed -nE 's/^Digest: .([0-9a-f]+).$/\1/p; /^```/q' <<< "$comment")
          echo "digest=${digest:?the last commit of the pull request has no plan}" >> "$GITHUB_OUTPUT"
          echo "allow=$(sed -nE '1s/^<!-- moorage \w+ (.*) -->$/\1/p' <<< "$comment")" >> "$GITHUB_OUTPUT"
      - name: Apply
        env:
          CLUSTER: ${{ secrets.WRITER_KUBECONFIG }}
          DIGEST: ${{ inputs.digest || steps.reviewed.outputs.digest }}
          ALLOW: ${{ inputs.allow || steps.reviewed.outputs.allow }}
          # Add the variables that your manifests' secrets name.
        run: |
          export KUBECONFIG=$RUNNER_TEMP/kubeconfig
          (umask 077 && echo "$CLUSTER" > "$KUBECONFIG")
          read -ra allow <<< "$ALLOW"
          moorage apply "$MANIFESTS" --yes --expect "$DIGEST" "${allow[@]}"

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$PACKAGE"
      - name: Fail if the cluster differs from the manifests
        env:
          CLUSTER: ${{ secrets.READER_KUBECONFIG }}
        run: |
          export KUBECONFIG=$RUNNER_TEMP/kubeconfig
          (umask 077 && echo "$CLUSTER" > "$KUBECONFIG")
          moorage plan "$MANIFESTS" --detailed-exitcode -o markdown >> "$GITHUB_STEP_SUMMARY"
