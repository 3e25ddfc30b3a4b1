// Reduces each row to a tally, and that to a result. One pass of at most two.
//
// Buffers   src: operand x, or with `p.from_tallies` the tallies of an earlier pass's parts.
//           dst: operand w, or with `p.to_tallies` a uint4 per tally, as [row][part][lane].
//           Operand y has no memory: it counts the positions within a row.
// Thread    `p.rounds` strips, BATCH at a time, as a member of a team (teams.h).
// Speed     With VECTORS, each strip is an aligned vector of the storage type whose lanes may all be
//           tallied, which halves the instructions and the registers for it.
// Numerics  f32, in an order that depends on the launch alone.

#define BATCH (VECTORS != 0 ? 4 : 2)

KERNEL_WITH_SHARED(Tally, exchange, LANES * THREADS) {
    JOIN_TEAM(member, row, part);
    Place start = place_at(p.origins);
    MOVE_TO(start, kept, row);
    int width = p.across != 0 ? LANES : 1;
    int end = row < p.kept_count ? min(p.along_count, (part + 1) * p.rounds * p.team_size) : 0;
    int first = part * p.rounds * p.team_size + member;
    Tally totals[LANES];
    FOR(l, LANES) totals[l] = EMPTY;
    AWAIT_INPUTS();

    if (p.from_tallies != 0) {
        NO_UNROLL for (int item = first; item < end; item += p.team_size) {
            FOR(l, LANES) if (l < width) {
                uint4 stored = READ4(src, (row * p.along_count + item) * width + l);
                totals[l] = COMBINE(totals[l], tally(stored.x, stored.y, stored.z));
            }
        }
    } else {
        NO_UNROLL for (int item = first; item < end; item += BATCH * p.team_size) {
            Cells strips[BATCH];
            int counts[BATCH];
            int ordinals[BATCH];
            FOR(i, BATCH) {
                Place place = start;
                MOVE_TO(place, along, item + i * p.team_size);
                counts[i] = item + i * p.team_size < end ? STRIP_LENGTH(place) : 0;
                ordinals[i] = place.at.y;
                strips[i] = cells_of(0u);
#if VECTORS
                strips[i].narrow = HALF != 0;
                if (counts[i] > 0) strips[i] = with_quad(strips[i], 0, READ4(src, INT(UINT(place.at.x) / UINT(LANES))));
#else
                if (counts[i] > 0) FETCH_OPERAND(strips[i], src, x, place, counts[i]);
#endif
            }
            FOR(i, BATCH) if (counts[i] > 0) {
                Cells strip = widen(strips[i]);
                // Lanes that share their count share the reciprocal of it.
                if (VECTORS != 0) FOR(l, LANES) totals[l].c = totals[0].c;
                FOR(l, LANES) if (VECTORS != 0 || l < counts[i]) {
                    totals[l] = COMBINE(totals[l], SINGLE(strip.v[l], ordinals[i] + l * p.lane_strides.y));
                }
            }
        }
        if (p.across == 0) {
            FOR(l, LANES - 1) totals[0] = COMBINE(totals[0], totals[l + 1]);
        }
    }
    COMBINE_TEAM(p.team_size, Tally, totals, width, LANES, COMBINE);
    if (member != 0 || row >= p.kept_count) return;

    if (p.to_tallies != 0) {
        FOR(l, LANES) if (l < width) {
            WRITE4(dst, (row * p.parts + part) * width + l, UINT4(totals[l].a, totals[l].b, totals[l].c, 0u));
        }
        return;
    }
#if KIND < TallyKind_Exponentials
    Cells results = cells_of(0u);
    FOR(l, LANES) if (l < width) results.v[l] = result(PASS totals[l]);
    int count = p.across != 0 ? STRIP_LENGTH(start) : 1;
    STORE_OUTPUT(dst, start, count, results);
#endif
}
