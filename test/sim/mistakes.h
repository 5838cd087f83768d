/* Deliberate mistakes, to show that the simulation catches them. */
#ifndef SIM_MISTAKES_H
#define SIM_MISTAKES_H

struct mistake {
    const char *name;
    const char *rule; /* What it must be blamed for. */
};

/* Ends in an entry without a name. */
extern const struct mistake mistakes[];

/* The one that the nodes make, or NULL. */
extern const struct mistake *mistake;

#endif
