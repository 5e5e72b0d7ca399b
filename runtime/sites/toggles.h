/* Makes the sleds follow the choices. Context: modules_update(). */
#ifndef RUNTIME_SITES_TOGGLES_H
#define RUNTIME_SITES_TOGGLES_H

#include <stdbool.h>

/* Returns 0, or -EPERM if some code could not be written. */
int toggles_apply(void);

/* Whether the last toggling left exits on for calls that were open. Choosing again tries again. */
bool toggles_left_exits_on(void);

#endif
