/* Own work under the control lock. */
#ifndef RUNTIME_SESSION_CONTROL_H
#define RUNTIME_SESSION_CONTROL_H

/* Gives the result of `work`, or lock_take()'s error. May be nested. */
int locked_call(int (*work)(void *), void *argument);

/* The same for exit(), which must not hang: it waits only some seconds. */
int locked_call_or_give_up(int (*work)(void *), void *argument);

#endif
