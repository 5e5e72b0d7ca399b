/* Explains a command that has sleds, but that the runtime did not get into. */
#ifndef TOOLS_RECORD_UNREACHED_H
#define TOOLS_RECORD_UNREACHED_H

/* Why the loader leaves the runtime out of the program at this path; NULL if nothing says that it
 * does, or if the program has no sleds. */
const char *unreached_cause(const char *path);

#endif
