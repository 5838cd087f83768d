/* Settings from variables named RETRYD_SECTION_KEY, or RETRYD_SECTION_NAME_KEY. */
#ifndef CONFIG_ENVIRONMENT_H
#define CONFIG_ENVIRONMENT_H

#include <glib.h>

/* Overrides settings with the NAME=VALUE strings of `environment`. A variable that names no
 * section is left alone: Kubernetes sets RETRYD_PORT and the like for a service named retryd. */
void environment_apply(GPtrArray *settings, char **environment);

#endif
