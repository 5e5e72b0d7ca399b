/* The subcommands of `luge`. Each gets its own name as argv[0] and returns the exit status. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

/* X(name, function, summary), in the order of `luge --help`. */
#define COMMANDS(X)                                                                             \
    X("cc", cc_command, "Compile and link with sleds in every function")                        \
    X("record", record_command, "Run a command and record its calls")                           \
    X("attach", attach_command, "Record a running process, then leave it as it was")            \
    X("top", top_command, "Watch the calls and latencies of a process, live")                   \
    X("on", on_command, "Switch functions on in a running process")                             \
    X("off", off_command, "Switch functions off in a running process")                          \
    X("snapshot", snapshot_command, "Save the ring of a running process")                       \
    X("status", status_command, "Show what a running process records")                          \
    X("sleds", sleds_command, "List, check and disassemble the sleds of a binary")              \
    X("info", info_command, "Say what a log holds, and where and when it was recorded")         \
    X("convert", convert_command, "Turn logs into a trace for Perfetto, or into a smaller log") \
    X("report", report_command, "Tabulate the time in each function, or the slowest calls")     \
    X("why", why_command, "Explain the slow calls")                                             \
    X("replay", replay_command, "Print the calls as an indented tree")                          \
    X("flame", flame_command, "Draw a flame graph")                                             \
    X("view", view_command, "Open a log in the Perfetto UI")                                    \
    X("account", account_command, "Print each function's durations, as llvm-xray does")         \
    X("stack", stack_command, "Print the heaviest call stacks, as llvm-xray does")              \
    X("graph", graph_command, "Print the call graph for Graphviz, as llvm-xray does")           \
    X("graph-diff", graph_diff_command, "Print how two call graphs differ, as llvm-xray does")  \
    X("extract", extract_command, "List a program's sleds as a YAML map, as llvm-xray does")    \
    X("fdr-dump", dump_command, "Print the records of a log, as llvm-xray does")

#define DECLARE_COMMAND(name, function, summary) int function(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)

#endif
