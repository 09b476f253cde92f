"""The quantities in the theorems on contraction rates.

divergences    the divergence from the truth of a prior's draws, at quadrature nodes
splitting      the probability of a rare event
masses         the prior mass of a ball around the truth, from those two
concentration  the rates that follow from it
walker         Walker's sum, and the other half of a rate
packing        packing numbers, and the conditions of Ghosal, Ghosh and van der Vaart
separation     tests with exponentially small errors
"""
