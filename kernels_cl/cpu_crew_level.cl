offer += NEXT_OFFER;
if (group == 0)
    tell_crew(crew, $size, offer);
else if (!await_offer(crew + group, offer))
    return;
for (position share = group; share < (group == 0 ? $size : group + 1); share++) {
    if (share > 0 && !take_share(crew + share, offer, group == 0))
        continue;
    $work;
    FENCE;
    if (share > 0)
        crew[share] = offer + FINISHED;
}
