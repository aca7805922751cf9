/* Ways to fail, and to recover, that test_supervisor.py calls through ctypes. */
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static int *volatile nowhere;
static volatile int zero, one = 1, fault_when_unloaded;
static volatile size_t size = 64;
static void (*volatile callback)(void);
static char *page;

void write_null(void) { *nowhere = 1; }
int read_null(void) { return nowhere[2]; }
int divide(void) { return one / zero; }
void copy_to_null(void) { char from[64] = ""; memcpy(nowhere, from, size); }
void call_null(void) { callback(); }
void give_up(void) { abort(); }
void fail_fast(void) { __asm__("mov $2, %ecx; int $0x29"); }
void smash_stack(void) { memset(__builtin_frame_address(0), 0x41, size * 16); }
void spin(void) { for (;;) zero = 0; }
void fault_at_unload(void) { fault_when_unloaded = 1; }

static LONG WINAPI exit_cleanly(EXCEPTION_POINTERS *fault) { ExitProcess(0); }
static LONG WINAPI abort_instead(EXCEPTION_POINTERS *fault) { abort(); }
static LONG WINAPI wait_forever(EXCEPTION_POINTERS *fault) { for (;;) Sleep(1000); }
void fault_then_exit(void) { AddVectoredExceptionHandler(1, exit_cleanly); write_null(); }
void fault_then_abort(void) { AddVectoredExceptionHandler(1, abort_instead); write_null(); }
void fault_then_hang(void) { AddVectoredExceptionHandler(1, wait_forever); write_null(); }

static LONG WINAPI repair(EXCEPTION_POINTERS *fault) {
    DWORD before;
    VirtualProtect(page, 1, PAGE_READWRITE, &before);
    return EXCEPTION_CONTINUE_EXECUTION;
}
void recover(void) {
    void *handler = AddVectoredExceptionHandler(1, repair);
    page = VirtualAlloc(NULL, 1, MEM_RESERVE | MEM_COMMIT, PAGE_READONLY);
    *(volatile char *)page = 1;
    RemoveVectoredExceptionHandler(handler);
}
int probe(void) { return IsBadReadPtr((void *)8, 1); }
void name_thread(void) {
    ULONG_PTR details[] = {0x1000, (ULONG_PTR)"worker", (DWORD)-1};
    if (IsDebuggerPresent())
        RaiseException(0x406D1388, 0, 3, details);
    OutputDebugStringA("named");
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused) {
    if (reason == DLL_PROCESS_ATTACH ? GetEnvironmentVariableA("FAULT_AT_LOAD", NULL, 0) : fault_when_unloaded)
        write_null();
    return TRUE;
}
