/* Prints an exported model's lower bounds, upper bounds and deviations, for each row of cases.c on its standard input.
 * The test names the header MODEL, and gives REAL its type. */
#include MODEL

#include <stdio.h>
#include <stdlib.h>

static double next(void) {
    char word[64];
    return scanf("%63s", word) == 1 ? strtod(word, NULL) : 0;
}

int main(void) {
    const int rows = (int)next();
    for (int i = 0; i < 3; i++) next();
    for (int r = 0; r < rows; r++) {
        REAL in[m_INPUTS], out[3][m_OUTPUTS];
        for (int i = 0; i < m_INPUTS; i++) in[i] = (REAL)next();
        for (int i = 0; i <= 2 * m_OUTPUTS; i++) next();
        m_interval(in, out[0], out[1]);
        m_deviation(in, out[2]);
        for (int i = 0; i < 3 * m_OUTPUTS; i++) printf("%.17g ", (double)out[i / m_OUTPUTS][i % m_OUTPUTS]);
        printf("\n");
    }
    return 0;
}
