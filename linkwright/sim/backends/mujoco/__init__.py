"""The MuJoCo back end. It is imported only when a scenario asks for it.

MuJoCo takes each step first by itself, many at a time in native code, with constraints that are as good as rigid.
That is exact while contacts stick, drives keep up and no joint hits a limit. Any other step is taken again as a
*corrected step*, in which Python edits MuJoCo's constraint rows before they are solved.

Start with `backend.py`. `mjcf.py` and `geoms.py` write the model, `model.py` compiles it, `contacts.py` and `drives.py`
judge native steps, and `corrected_step.py` and `friction.py` take the others.
"""
