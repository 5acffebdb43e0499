/* Runs two builds of switches.c in one program. */
int first(void);
int second(void);

int main(void) { return first() || second(); }
