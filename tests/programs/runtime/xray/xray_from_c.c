/* Strict C: drives the logging interface, and checks the layouts that logs depend on. */
#include <xray/xray_log_interface.h>
#include <xray/xray_records.h>

_Static_assert(sizeof(XRayFileHeader) == 32 && offsetof(XRayFileHeader, CycleFrequency) == 8 &&
                   offsetof(XRayFileHeader, FdrData) == 16,
               "header");
_Static_assert(sizeof(XRayRecord) == 32 && offsetof(XRayRecord, TSC) == 8, "record");
_Static_assert(sizeof(XRayArgPayload) == 32 && offsetof(XRayArgPayload, Arg) == 16, "argument");

__attribute__((noinline)) void work(void)
{
    __asm__ volatile("");
}

int main(void)
{
    __xray_log_select_mode("xray-fdr");
    __xray_log_init_mode("xray-fdr", "func_duration_threshold_us=0");
    __xray_patch();
    work();
    __xray_log_finalize();
    return __xray_log_flushLog() != XRAY_LOG_FLUSHED;
}
