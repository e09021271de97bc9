#!/usr/bin/env bash
# runbooks.sh PAGE BIN runs each `MACHINE$ command` of the page on weftsim, and looks for the lines
# shown below it in what it prints, whatever their numbers. `<!-- model: COMMAND -->` stands for what
# people do by hand.
set -uo pipefail
page=$1
PATH=$2:$PATH:/usr/sbin
folder=$(mktemp -d)
declare -A port_of=([old]=host00000 [sm1]=host00004 [sm2]=host00008) daemon_of=()
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -r "$folder"' EXIT

# The managers' units, each with the files of its own machine.
systemctl() {
  if [[ $1 != start ]]; then kill "${daemon_of[$machine]}" && wait "${daemon_of[$machine]}"; fi
  [[ $1 == stop ]] && return
  local program=(weftsm)
  [[ $2 == opensm ]] && program=(opensm)
  [[ -e $OSM_CACHE_DIR/partitions.conf ]] && program+=(-P "$OSM_CACHE_DIR/partitions.conf")
  weftsim attach --at "${port_of[$machine]}" -- "${program[@]}" -F "$OSM_CACHE_DIR/opensm.conf" \
    -f "$OSM_CACHE_DIR/log" &>/dev/null &
  daemon_of[$machine]=$!
}
scontrol() { echo "scontrol $*"; }
fault() { weftsim fault "$@"; }
# Only a plan reads the fabric itself.
weft() {
  if [[ $1 != plan ]]; then command weft "$@"; return; fi
  weftsim attach --at "${port_of[$machine]}" -- weft "$@" | sed "s|$OSM_CACHE_DIR|/etc/opensm|"
}

run() {
  export OSM_CACHE_DIR=$folder/$machine OSM_TMP_DIR=$folder/$machine
  mkdir -p "$OSM_CACHE_DIR" && cd "$OSM_CACHE_DIR" && touch opensm.conf
  # A command in the background may still hold the last file open.
  rm -f "$folder/output"
  eval "${1//\/etc\/opensm/$OSM_CACHE_DIR}" &>"$folder/output" </dev/null
}

without_numbers() { sed -E 's/[0-9.]+/0/g; s/ +/ /g; s/^ //'; }

prints_what_is_shown() {
  local line printed
  printed=$(without_numbers <"$folder/output")
  for line in "${shown[@]}"; do
    [[ $line == ... ]] || grep -qxF -- "$(without_numbers <<<"$line")" <<<"$printed" || return 1
  done
}

# A question is asked again until the fabric has caught up with the step before it.
check_command() {
  [[ $command ]] || return 0
  local tries=1
  [[ $command =~ ^weft\ (status|links|events|diff) ]] && tries=600
  while run "$command"; status=$?; ! prints_what_is_shown || ((${#shown[@]} == 0 && status != 0)); do
    ((--tries > 0)) || { printf '%s\n' "$machine\$ $command printed:" "$(<"$folder/output")"; exit 1; }
    sleep 0.1
  done
  [[ ${SHOW_OUTPUT:-} ]] && printf '%s\n' "$machine\$ $command" "$(<"$folder/output")"
  command='' shown=() commands=$((commands + 1))
}

command='' shown=() machine=old commands=0
while IFS= read -r line; do
  if [[ $line =~ ^\ {4}([a-z0-9]+)\$\ (.*) ]]; then
    set -- "${BASH_REMATCH[@]:1}"
    check_command
    machine=$1 command=$2
  elif [[ $command && $line == '    '* ]]; then
    shown+=("${line:4}")
  else
    check_command
    if [[ $line =~ ^\<!--\ model:\ (.*)\ --\> ]]; then command=${BASH_REMATCH[1]} && check_command; fi
  fi
done <"$page"
check_command
((commands > 0)) && weftsim health --wait 30
