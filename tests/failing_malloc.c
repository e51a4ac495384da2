/* Preloaded, this fails one of the extension's allocations or threads, and tracks the rest. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own. */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *data, size_t bytes);
void __libc_free(void *data);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

enum { MOST_LIVE = 256 };

/* The test sets and reads these. The extension's code lies in [code_start, code_end). */
uintptr_t code_start, code_end;
atomic_llong until_failure, live_count;

static void *_Atomic live[MOST_LIVE];

#define CALLER ((uintptr_t)__builtin_return_address(0))

static bool is_ours(uintptr_t caller) { return caller >= code_start && caller < code_end; }
static bool fails(uintptr_t caller) { return is_ours(caller) && --until_failure == 0; }

static void replace(void *from, void *to)
{
    for (int i = 0; from != to && i < MOST_LIVE; i++) {
        void *expected = from;
        if (live[i] != from || !atomic_compare_exchange_strong(&live[i], &expected, to)) continue;
        live_count += (to != NULL) - (from != NULL);
        return;
    }
}

static void *noted(uintptr_t caller, void *old, void *data)
{
    if (data && is_ours(caller)) replace(old, data);
    return data;
}

void *malloc(size_t bytes)
{
    return fails(CALLER) ? NULL : noted(CALLER, NULL, __libc_malloc(bytes));
}

void *calloc(size_t count, size_t bytes)
{
    return fails(CALLER) ? NULL : noted(CALLER, NULL, __libc_calloc(count, bytes));
}

void *realloc(void *data, size_t bytes)
{
    return fails(CALLER) ? NULL : noted(CALLER, data, __libc_realloc(data, bytes));
}

void free(void *data)
{
    if (live_count) replace(data, NULL);
    __libc_free(data);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument)
{
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = NULL;
    void *address = dlsym(RTLD_NEXT, "pthread_create");
    memcpy(&create, &address, sizeof address);
    return fails(CALLER) ? EAGAIN : create(thread, attributes, start, argument);
}
