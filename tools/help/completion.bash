# Bash completion for luge. Commands, options and their choices come from --help.
# Where this offers nothing, bash completes file names.

_luge() {
    local luge=${1/#\~/$HOME} word=$2 before=$3 command=${COMP_WORDS[1]} offers='' i
    for ((i = 2; i <= COMP_CWORD; i++)); do
        # What follows is another program's command line, which bash-completion knows better.
        if [[ $command == cc || ($command == record || $command == top) && ${COMP_WORDS[i - 1]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset "$i"
            return
        fi
    done

    if ((COMP_CWORD == 1)); then
        offers="--help --version $("$luge" --help | sed -En 's/^  ([a-z-]+) +[A-Z].*/\1/p')"
    elif [[ $word == -* ]]; then
        offers="--help $("$luge" "$command" --help 2>/dev/null |
            sed -En 's/^  (-[^ ]*( [^ ]+)*).*/\1/p' | grep -oE -- '--[a-z][a-z0-9_-]*')"
    elif [[ $before =~ ^-[a-z0-9_-]+$ ]]; then
        offers=$("$luge" "$command" --help 2>/dev/null |
            sed -En "s/^  (-[^ ]+, )*$before(, -[^ ]+)* ([a-z][^ ]*\\|[^ ]+).*/\\3/p" | tr '|' ' ')
    elif [[ $command =~ ^(on|off|snapshot|status)$ ]] && ((COMP_CWORD == 2)); then
        offers=$(cd /proc && echo [0-9]*)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}

complete -o default -F _luge luge
