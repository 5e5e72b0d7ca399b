/* The recorder that LUGE_OPTIONS and luge_start() start beside a program. */
#ifndef TOOLS_RECORDER_BESIDE_H
#define TOOLS_RECORDER_BESIDE_H

/* Takes the words after RECORDER_FLAG. */
int beside_main(int argc, char **argv);

#endif
