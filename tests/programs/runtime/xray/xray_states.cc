// Prints what each function of the XRay interface returns in each state. It builds against
// LLVM's headers and runtime too, which is where the expected values come from.
#include <stdio.h>
#include <string.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))
#define MODE_IS(name) \
    (__xray_log_get_current_mode() && !strcmp(__xray_log_get_current_mode(), name))
#define UNTRACED [[clang::xray_never_instrument]]

extern "C" [[clang::xray_always_instrument]] __attribute__((noinline)) void work()
{
    asm volatile("");
}

static volatile int handled;
static const char piece[] = "piece";

UNTRACED static XRayLogInitStatus own_init(size_t size, size_t count, void *config, size_t length)
{
    printf("own_init(%zu, %zu, %s, %zu)\n", size, count, (const char *)config, length);
    return XRAY_LOG_INITIALIZED;
}

UNTRACED static XRayLogInitStatus own_finalize()
{
    return XRAY_LOG_FINALIZING;
}

UNTRACED static void own_handler(int32_t, XRayEntryType)
{
    handled = handled + 1;
}

UNTRACED static XRayLogFlushStatus own_flush()
{
    return XRAY_LOG_FLUSHING;
}

UNTRACED static XRayBuffer own_next(XRayBuffer previous)
{
    return previous.Data ? XRayBuffer{nullptr, 0} : XRayBuffer{piece, sizeof piece};
}

UNTRACED static void print_piece(const char *mode, XRayBuffer buffer)
{
    printf("%s gave %s, %zu\n", mode, (const char *)buffer.Data, buffer.Size);
}

UNTRACED static void ignore_piece(const char *, XRayBuffer) {}

UNTRACED static int events_of_a_call()
{
    handled = 0;
    work();
    return handled;
}

UNTRACED static void ids()
{
    __xray_init();
    SHOW(__xray_num_objects());
    SHOW(__xray_max_function_id());
    SHOW(__xray_max_function_id_in_object(0));
    SHOW(__xray_max_function_id_in_object(1));
    SHOW(__xray_max_function_id_in_object(-1));
    SHOW(__xray_function_address(1) == (uintptr_t)work);
    SHOW(__xray_function_address_in_object(1, 0) == (uintptr_t)work);
    SHOW(__xray_function_address(0));
    SHOW(__xray_function_address(2));
    SHOW(__xray_function_address_in_object(1, 1));
    SHOW(__xray_pack_id(5, 3));
    SHOW(__xray_pack_id(0x1000005, 0x103));
    SHOW(__xray_unpack_function_id(0x3000005));
    SHOW(__xray_unpack_object_id(0x3000005));
    SHOW(__xray_unpack_object_id(__xray_pack_id(5, 200)));
    SHOW(__xray_register_event_type("first"));
    SHOW(__xray_register_event_type("second"));
    SHOW(__xray_register_event_type("first"));
}

UNTRACED static void patching()
{
    SHOW(__xray_remove_handler());
    SHOW(__xray_remove_handler_arg1());
    SHOW(__xray_remove_customevent_handler());
    SHOW(__xray_remove_typedevent_handler());
    SHOW(__xray_unpatch());
    SHOW(__xray_patch());
    SHOW(events_of_a_call());
    SHOW(__xray_set_handler(own_handler));
    SHOW(events_of_a_call());
    SHOW(__xray_patch());
    SHOW(__xray_unpatch_function(1));
    SHOW(events_of_a_call());
    SHOW(__xray_patch_function_in_object(1, 0));
    SHOW(events_of_a_call());
    SHOW(__xray_unpatch_object(0));
    SHOW(events_of_a_call());
    SHOW(__xray_patch_object(0));
    SHOW(events_of_a_call());
    SHOW(__xray_unpatch_function_in_object(1, 0));
    SHOW(events_of_a_call());
    SHOW(__xray_patch_function(1));
    SHOW(__xray_patch_function(0));
    SHOW(__xray_patch_function(2));
    SHOW(__xray_patch_object(1));
    SHOW(__xray_patch_object(-1));
    SHOW(__xray_unpatch_function_in_object(1, 1));
    SHOW(__xray_remove_handler());
    SHOW(events_of_a_call());
}

UNTRACED static void no_mode()
{
    SHOW(__xray_log_get_current_mode() == nullptr);
    SHOW(__xray_log_init_mode("xray-fdr", ""));
    SHOW(__xray_log_init(0, 0, nullptr, 0));
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_flushLog());
    SHOW(__xray_log_process_buffers(ignore_piece));
    SHOW(__xray_log_select_mode("unknown"));
}

UNTRACED static void own_mode()
{
    XRayLogImpl whole = {own_init, own_finalize, own_handler, own_flush};
    XRayLogImpl lacking = {own_init, own_finalize, nullptr, own_flush};
    SHOW(__xray_log_register_mode("own", lacking));
    SHOW(__xray_log_register_mode("own", whole));
    SHOW(__xray_log_register_mode("own", whole));
    SHOW(__xray_log_register_mode("xray-fdr", whole));
    SHOW(events_of_a_call());
    SHOW(__xray_log_select_mode("own"));
    SHOW(events_of_a_call());
    SHOW(__xray_log_select_mode("unknown"));
    SHOW(MODE_IS("own"));
    SHOW(__xray_log_init_mode("own", "text"));
    SHOW(__xray_log_init_mode_bin("own", "bytes", 3));
    SHOW(__xray_log_init_mode("xray-fdr", "text"));
    SHOW(__xray_log_init_mode("own", nullptr));
    SHOW(__xray_log_init(1, 2, (void *)"old", 4));
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_flushLog());
    __xray_log_set_buffer_iterator(own_next);
    SHOW(__xray_log_process_buffers(print_piece));
    __xray_log_remove_buffer_iterator();
    SHOW(__xray_log_process_buffers(print_piece));
    __xray_remove_log_impl();
    SHOW(events_of_a_call());
    SHOW(__xray_log_finalize());
    __xray_set_log_impl(whole);
    SHOW(events_of_a_call());
    SHOW(__xray_log_finalize());
    __xray_set_log_impl(lacking);
    SHOW(events_of_a_call());
    SHOW(__xray_log_finalize());
}

UNTRACED static void fdr_mode()
{
    SHOW(__xray_log_select_mode("xray-fdr"));
    SHOW(MODE_IS("xray-fdr"));
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_flushLog());
    SHOW(__xray_log_init_mode("xray-fdr", "grace_period_ms=0"));
    SHOW(__xray_log_init_mode("xray-fdr", ""));
    SHOW(__xray_log_flushLog());
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_process_buffers(ignore_piece));
    SHOW(__xray_log_init_mode("xray-fdr", ""));
    SHOW(__xray_log_flushLog());
    SHOW(__xray_log_flushLog());
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_init_mode("xray-fdr", "no_file_flush=true grace_period_ms=0"));
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_flushLog());
}

UNTRACED static void basic_mode()
{
    SHOW(__xray_log_select_mode("xray-basic"));
    SHOW(__xray_log_init_mode("xray-basic", ""));
    SHOW(__xray_log_init_mode("xray-basic", ""));
    SHOW(__xray_log_finalize());
    SHOW(__xray_log_flushLog());
}

UNTRACED int main()
{
    ids();
    patching();
    no_mode();
    own_mode();
    fdr_mode();
    basic_mode();
}
