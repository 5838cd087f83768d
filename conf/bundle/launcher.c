/* The bundle's bin/retryd: starts the real program with the bundle's own loader and libraries.
 *
 * A program names its loader by an absolute path, and a bundle may be unpacked anywhere. This is
 * linked statically, and needs neither a shell nor /proc. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { PATH_SIZE = PATH_MAX + 32, LOADER_ARGUMENTS = 5 };

static char *inside(char path[PATH_SIZE], const char *root, const char *name)
{
    snprintf(path, PATH_SIZE, "%s/%s", root, name);
    return path;
}

int main(int argc, char **argv)
{
    char self[PATH_MAX], loader[PATH_SIZE], libraries[PATH_SIZE], program[PATH_SIZE];
    char authorities[PATH_SIZE];
    if (!realpath((const char *)getauxval(AT_EXECFN), self)) {
        perror("retryd: cannot find its own folder");
        return EXIT_FAILURE;
    }
    const char *root = dirname(dirname(self));

    /* OpenSSL trusts both the public authorities that the bundle carries and the host's own. */
    setenv("SSL_CERT_FILE", inside(authorities, root, "ssl/cacert.pem"), 0);
    setenv("SSL_CERT_DIR", "/etc/ssl/certs", 0);
    /* There may be no locale to tell GLib this. */
    setenv("CHARSET", "UTF-8", 0);

    char **arguments = calloc((size_t)argc + LOADER_ARGUMENTS + 1, sizeof *arguments);
    if (!arguments)
        abort();
    /* The loader has retryd's name, because that is the name that ps and top show. */
    arguments[0] = inside(loader, root, "libexec/retryd");
    arguments[1] = "--inhibit-cache";
    arguments[2] = "--library-path";
    arguments[3] = inside(libraries, root, "lib");
    arguments[4] = inside(program, root, "libexec/retryd.bin");
    for (int i = 1; i < argc; i++)
        arguments[LOADER_ARGUMENTS + i - 1] = argv[i];
    execv(loader, arguments);
    fprintf(stderr, "retryd: keep the bundle's folders together, and link to bin/retryd\n");
    perror(loader);
    free(arguments);
    return EXIT_FAILURE;
}
