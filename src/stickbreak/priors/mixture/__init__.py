"""An exact sampler for Pitman–Yor mixtures in which the labels are summed out.

Give every observation an independent uniform time, and call a cluster's earliest one its *anchor*.
Given the anchors, each other observation may join any cluster, so its label can be summed out:

    posterior ∝ V(K) · ∏_k (v_k+e_k)^(−1−d) · exp(−v_k−e_k) · H(θ_k) · f_k(anchor_k)
                     · ∏_rows (Σ_k v_k·f_k(row))^(count − anchors in the row)

Here v_k + e_k is cluster k's unnormalised weight, cut at its anchor's time into a `mass` v and a
`spare` e; H is the base, d the discount, and V(K) the part of the partition's law that depends only
on the number of clusters. Integrating over v and e gives back that law, since
∬ v^(m−1)·(v+e)^(−1−d)·exp(−v−e) = Γ(m−d)/m and a cluster of m has m possible anchors.

So the state holds just the occupied components, nothing is truncated, the kernel needn't be
conjugate, and a step costs rows × components whatever the counts are.

Numba's cache looks only at `sweep.py`, so delete `__pycache__` after editing another file here.
"""
