/* XRay's register of modes. */
#ifndef RUNTIME_ENTRY_XRAY_MODES_H
#define RUNTIME_ENTRY_XRAY_MODES_H

/* Selects, starts and patches as XRAY_OPTIONS and __xray_default_options() ask. Context: once, at
 * load. */
void xray_start_from_environment(void);

#endif
