"""Models that read a knowledge graph, and GC-MC, on which KGCMC builds."""
