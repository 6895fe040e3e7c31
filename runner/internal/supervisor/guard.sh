# Stands in for a supervisor that is killed; see guard.go.
#
# Standard input has the supervisor's reports, of which the last one counts:
#   running PID GROUP [TARGET]   TARGET has not been interrupted yet
#   ended
# Descriptors 3 and 4 are the program's stdout and stderr, and 5 holds the lock.
trap '' INT TERM HUP PIPE
force=$1 engine=$2 last=
while read -r report; do last=$report; done
set -- $last

relay() { cat 2>/dev/null || cat >/dev/null; }

# In a container, nothing may ever reap an orphan.
alive() { kill -0 "$1" && ! grep -q '^State:.Z' "/proc/$1/status"; }

if [ "$1" = ended ]; then exec 5<&- >/dev/null 2>&1; fi
relay <&3 &
output=$!
relay <&4 >&2 &
if [ "$1" = running ]; then
  if [ -n "$4" ]; then kill -s INT -- "$4"; fi
  # A wrapper may die before its engine, which then still has the output.
  while { alive "$2" || { $engine && alive "$output"; }; } && [ ! -e "$force" ]; do sleep 0.1; done
  kill -s KILL -- "$3"
fi 2>/dev/null
wait
