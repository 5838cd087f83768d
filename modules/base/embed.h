/* Builds a file into the binary, as `name` up to `name_end`, with a NUL after it.
 * The path is relative to the checkout, and the Makefile must list it as a prerequisite. */
#ifndef BASE_EMBED_H
#define BASE_EMBED_H

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared. */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name "_end:\n"             \
            ".byte 0\n.popsection\n");                                                             \
    extern const char name[], name##_end[]
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
