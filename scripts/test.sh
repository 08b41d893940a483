#!/usr/bin/env bash
# `npm test`: builds, and runs every tier. With arguments, it runs what they choose, one tier after another.
# KEYFERRY_BUILT skips the build, for a caller that has built and has other programs reading the result.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -n "${KEYFERRY_BUILT:-}" ] || scripts/with-tools.sh npm run -s build

scratch=$(mktemp -d -t keyferry-test-XXXXXX)
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
export KEYFERRY_USAGE_DIR=$scratch/usage
mkdir "$KEYFERRY_USAGE_DIR"
# Processor time limits a run. Kubernetes' programs spend much of theirs collecting garbage and waking idle threads,
# and Node's compiling.
export GOGC=400 GOMAXPROCS=1 GODEBUG=madvdontneed=0 NODE_COMPILE_CACHE=$scratch/compiled
vitest=(scripts/with-tools.sh vitest run)

if [ $# -gt 0 ]; then
  "${vitest[@]}" "$@"
  exit
fi

# The node tier runs one file at a time and mostly waits. One vitest cannot run it beside a tier with more workers.
# Linux shares the processor out by session, so in ours it would have to split one share with every other worker.
setsid "${vitest[@]}" --project node >"$scratch/node.log" 2>&1 &
node_tier=$!
status=0
"${vitest[@]}" --project unit --project cluster || status=$?
echo 'Waiting for the node tier.'
wait "$node_tier" || status=$?
cat "$scratch/node.log"

[ "$status" = 0 ] || exit "$status"
"${vitest[@]}" --project audit
