/* Keeps what `luge` and its command write to the terminal while the screen is up, and prints the
 * end of it afterwards. It is in a file, since a pipe would kill the command if `luge` died. */
#ifndef TOOLS_TOP_HELD_OUTPUT_H
#define TOOLS_TOP_HELD_OUTPUT_H

/* The file's descriptor, for a command to write to. */
int held_output_file(void);

/* Sends our own standard error there, if it is a terminal. */
void held_output_begin(void);

/* Gives back the room of what will not be printed. */
void held_output_trim(void);

void held_output_end(void);

#endif
