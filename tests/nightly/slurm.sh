#!/usr/bin/env bash
# Runs examples/nightly/slurm_submit.sh on a real Slurm of one node.
# Usage: slurm.sh GEMMGATE PLUGIN     (the plug-in of tests/cli/sample.hip)
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# In namespaces of its own the cluster has no network but loopback, and cannot outlive the test.
if (($$ != 1)); then
  as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  exec unshare "${as_root[@]}" --net --uts --pid --mount-proc --kill-child bash "$0" "$@"
fi
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # glibc resolves no name on a host that has only 127.0.0.1

submit=$(realpath "$(dirname "$0")/../../examples/nightly/slurm_submit.sh")
GEMMGATE=$(realpath "$1") plugin=$(realpath "$2") work=$(mktemp -d)
export GEMMGATE SLURM_CONF=$work/slurm.conf SUITE=$work/suite.toml SHARDS=3 GPUS=0
cd "$work"
finish() {
  (($? == 0)) || tail -n 20 ./*.log nights/*/logs/* || true
  jobs -p | xargs -r kill
  wait
  rm -rf "$work"
}
trap finish EXIT

chmod 755 .
mkdir state spool
cat >slurm.conf <<END
ClusterName=gemmgate
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=32768
PartitionName=all Nodes=localhost Default=YES
END
cat >suite.toml <<END
[[vectors]]
weights = "e4m3"
shapes = ["9x20x32"]
patterns = ["dense", "normal"]
END

wait_until() {
  local deadline=$((SECONDS + 180))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "timed out: $*" && exit 1; }
    sleep 0.5
  done
}
node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

mungekey --create --keyfile=munge.key
munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" \
  --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" 2>munged.log &
wait_until test -S munge.socket
slurmctld -D &>slurmctld.log &
slurmd -D &>slurmd.log &
wait_until node_is_idle

# check_night STATUS TEXT [OPTIONS]: the merge job must end with STATUS, and its summary hold TEXT.
check_night() {
  local submitted
  submitted=$("$submit" nights "$plugin" "${@:3}")
  night=${submitted%$'\n'*}
  wait_until queue_is_empty
  scontrol show job "${submitted#*$'\n'}" | grep -o "ExitCode=$1:0"
  grep -F "$2" "$night/summary.md"
}
cases() { grep -oE '"(id|output_hash|verdict)":"[^"]*"' "$1/results.json"; }

check_night 0 PASS --filter good/plain
[[ ! -e $night/vectors.h5 ]]

check_night 1 "against 1 earlier run: 15 new failures" --filter good/plain --filter bad/unwritten
"$GEMMGATE" gate "$night/vectors.h5" --kernels "$plugin" --filter good/plain \
  --filter bad/unwritten --report whole >whole.log || (($? == 1))
merged=$(cases "$night")
[[ $merged == "$(cases whole)" ]]

check_night 2 "GPU" --require-gpu
SUITE=absent check_night 2 "NOT TESTED"
