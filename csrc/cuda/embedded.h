/* The files under kernels/, which setup.py compiles into the extension. */
#ifndef GR_EMBEDDED_H
#define GR_EMBEDDED_H

extern const int gr_embedded_count;
extern const char *const gr_embedded_names[];
extern const char *const gr_embedded_texts[];
extern const char gr_embedded_digest[];

#endif
