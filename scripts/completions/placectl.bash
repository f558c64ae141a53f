# shellcheck shell=bash
# Completion for placectl. Commands and options are taken from its --help.
_placectl() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]}
    local choices i
    for ((i = 2; i < COMP_CWORD; i++)); do
        [ "${COMP_WORDS[i]}" = -- ] || continue
        [ $((i + 1)) != "$COMP_CWORD" ] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    done
    if [ "$COMP_CWORD" = 1 ]; then
        choices=$("$1" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
    elif [[ $word == -* ]]; then
        choices="--help $("$1" "$command" --help 2>/dev/null | grep -o -- '--[a-z][a-z-]*' | sort -u)"
    elif [ "$previous" = --print ]; then
        choices="threads worker-count host workers aux library"
    elif [[ $previous == --pid || $previous =~ ^(doctor|attach|status|set|on|off|trace)$ ]]; then
        # compgen expands its words, so names with special characters are left out.
        choices=$(cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[A-Za-z0-9._+-]*' | sort -u)
    elif [ "$command" = set ]; then
        choices=$(printf 'PLACE_%s= ' THREADS WAIT {AUX,HOST,WORKER}_CPUS NODES REPLICA LOG)
        compopt -o nospace 2>/dev/null
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _placectl placectl
