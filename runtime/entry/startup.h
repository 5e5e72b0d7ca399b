/* What happens without a call from the program: at load, at each dlopen(), and at exit. */
#ifndef RUNTIME_ENTRY_STARTUP_H
#define RUNTIME_ENTRY_STARTUP_H

/* Records for `luge record`, if that started this process. Context: the control lock. */
void startup_join_recorder(void);

#endif
