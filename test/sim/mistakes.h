/* Deliberate mistakes, to show that the simulation catches them. */
#ifndef SIM_MISTAKES_H
#define SIM_MISTAKES_H

struct mistake {
    const char *name;
    const char *rule;  /* What it must be blamed for. */
    const char *fault; /* The kind that shows it, if that is rare; most faults are then of it. */
};

/* Ends in an entry without a name. */
extern const struct mistake mistakes[];

/* The one that the nodes make, or NULL. */
extern const struct mistake *mistake;

#endif
