# Completion for fish. The command itself says what may come next.
function __onnx2cpp_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    for choice in ($words[1] --complete $words[2..] "$typed" 2>/dev/null)
        if test "$choice" = '<files>'
            __fish_complete_path "$typed"
        else
            printf '%s\n' $choice
        end
    end
end
complete -c onnx2cpp -f -a '(__onnx2cpp_complete)'
