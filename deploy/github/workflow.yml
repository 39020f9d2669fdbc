# Copy this to .github/workflows/, and replace OWNER/forkspec@REF with the repository and the commit
# that you take forkspec from.
name: End-to-end tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      history: ${{ steps.plan.outputs.history }}
    steps:
      - id: plan
        uses: OWNER/forkspec@REF
        with:
          command: plan

  test:
    needs: plan
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          # --changed-only and --ignore-preexisting-failures look for the merge base.
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/forkspec@REF
        with:
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          history: ${{ needs.plan.outputs.history }}
          args: ${{ github.event_name == 'pull_request' && '--affected' || '' }}

  # The job to require. It always runs, since GitHub counts a skipped job as passed.
  merge:
    needs: [plan, test]
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/forkspec@REF
        with:
          command: merge
          history: ${{ needs.plan.outputs.history }}
