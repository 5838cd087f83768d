# Completion of retryd's commands, actions and options for bash. It reads them from --help.
# shellcheck shell=bash

_retryd() {
    local current=$2 previous=$3 command=("${1/#\~\//$HOME/}") help names word

    # Bash splits --config=FILE at the equals sign.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    # Only words that --help itself lists are ever run.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ''; do
        help=$("${command[@]}" --help 2>/dev/null)
        names=$(sed -En '/^(Commands|Actions):/,/^$/s/^  ([a-z]+) .*/\1/p' <<<"$help")
        [[ $word =~ ^[a-z]+$ && $'\n'$names$'\n' == *$'\n'$word$'\n'* ]] || break
        command+=("$word")
    done

    local placeholder='' pattern="^  (-[a-z], )?(--[a-z-]+)(=([^ ]+))?" line options=--help
    while IFS= read -r line; do
        [[ $line =~ $pattern && ${BASH_REMATCH[2]} != --help ]] || continue
        options+=" ${BASH_REMATCH[2]}"
        if [[ $previous == "${BASH_REMATCH[2]}" || "$previous, " == "${BASH_REMATCH[1]}" ]]; then
            placeholder=${BASH_REMATCH[4]}
        fi
    done <<<"$help"
    ((${#command[@]} > 1)) || options+=' --version'

    COMPREPLY=()
    if [[ $placeholder == FILE ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$current")
    elif [[ -z $placeholder && $current == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$options" -- "$current")
    elif [[ -z $placeholder && -z $word ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$names" -- "$current")
    fi
}

complete -F _retryd retryd
