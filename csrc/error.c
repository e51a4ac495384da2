#include "error.h"

#include <stdarg.h>
#include <stdio.h>

bool gr_fail(gr_error *error, gr_error_kind kind, const char *format, ...)
{
    if (error->kind != GR_NO_ERROR) return false;
    error->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}
