# Completion for bash. The command itself says what may come next.
_onnx2cpp() {
  local choice
  COMPREPLY=()
  while IFS= read -r choice; do
    if [[ $choice == '<files>' ]]; then
      compopt -o filenames 2>/dev/null
      mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
    else
      COMPREPLY+=("$choice")
    fi
  done < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null)
}
complete -F _onnx2cpp onnx2cpp
