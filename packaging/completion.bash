# shellcheck shell=bash
# Completes weft, weftsm and weftsim from their own --help, so that it cannot go out of date.
_weft_complete() {
  local program=$1 word=$2 previous=$3 command=() choices
  if [[ ${program##*/} != weftsm && $COMP_CWORD -gt 1 ]]; then command=("${COMP_WORDS[1]}"); fi
  if [[ $previous == -R || $previous == --routing_engine || $previous == --engine ]]; then
    choices="auto ftree updn dnup minhop dor lash sssp dfsssp file"
  elif [[ $previous == --format ]]; then
    choices="slurm dot svg ibnetdiscover"
  elif [[ $previous == --sm && ${command[0]} == bench ]]; then
    choices="weftsm opensm-tuned opensm-quickest"
  elif [[ $previous == --simulator ]]; then
    choices="ibsim weftsim"
  elif [[ $previous == --events ]]; then
    # The error for an unknown event lists the known ones. Only the last of a list is completed.
    choices=$("$program" bench --events '?' 2>&1 | sed -E "s/.*there are://; s/$/ all/; s/ / ${word%"${word##*,}"}/g")
  elif [[ $word == -* ]]; then
    choices=$("$program" "${command[@]}" --help 2>/dev/null | grep -oE -- '--[A-Za-z][A-Za-z0-9_-]*')
  elif [[ $COMP_CWORD -eq 1 ]]; then
    choices=$("$program" --help 2>/dev/null | sed -nE '/^Subcommands/,$s/^  ([a-z]+).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _weft_complete weft weftsm weftsim
