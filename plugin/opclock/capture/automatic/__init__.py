"""``opclock record``: recording a program that knows nothing of opclock.

``launch`` runs in the command's process, and the rest in the program's. Until the first step, that
part imports neither numpy nor protobuf, which the program may want to configure first.
"""
