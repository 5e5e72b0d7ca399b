/* Finds the memory that values may be read from directly; see runtime/event/values/peek.h. */
#ifndef RUNTIME_SITES_VALUES_TRUST_H
#define RUNTIME_SITES_VALUES_TRUST_H

/* Context: the control lock, with the program's imports redirected, as mprotect() must be seen. */
void trust_memory(void);

#endif
