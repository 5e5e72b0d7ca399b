/* What rules a process out, as far as that can be told without touching it. */
#ifndef TOOLS_ATTACH_REFUSALS_H
#define TOOLS_ATTACH_REFUSALS_H

/* Says the cause and the mend, and ends this process. Context: after target_read_modules(). */
void refuse_if_unfit(void);

/* The part of that which matters for leaving, too. */
void refuse_if_untouchable(void);

#endif
