/* Runs a command whose processes join the recording. Each step ends the process on failure. */
#ifndef TOOLS_RECORD_LAUNCH_H
#define TOOLS_RECORD_LAUNCH_H

/* Goes before the recording is opened. Returns the path of the command's file. */
char *launch_prepare(char **command);

/* Starts the command and the recorder. `streams` are child_start()'s. */
void launch_start(char **command, const int *streams);

/* Once the command has ended, waits for the traced processes that it left, or for a signal. */
void launch_wait_for_daemons(void);

#endif
