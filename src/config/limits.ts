export const MAX_SPARES = 100;
