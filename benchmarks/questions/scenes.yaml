# The scenes of the question sets. Each has one camera: its position, and the point that it looks at.
# A generated room is a split and a seed. Any other scene lists its objects, in metres with +Z up, as
#   name: [label, lowest corner, highest corner, front]
# inside a shell of the given size. Those in `on_legs` are a 4 cm top on four legs. `frame` is that of its graph.

lounge: {room: [test, 2], camera: [[2.2, -1.8, 1.6], [0, 0, 0.9]]}
bedroom: {room: [test, 1], camera: [[-0.8, 1.8, 1.6], [-0.1, 0.4, 0.9]]}
kitchen: {room: [test, 10], camera: [[1.6, -1.4, 1.6], [0, 0.5, 0.9]]}
office: {room: [test, 9], camera: [[1.3, 1.0, 1.6], [0, 0, 0.9]]}

workshop:
  frame: [y, cm]
  shell: [7, 5, 3]
  camera: [[3.5, 0.15, 2.2], [3.5, 3, 0.6]]
  on_legs: [Main bench, "Bob's stool", Trolley]
  objects:
    Main bench: [workbench, [2.2, 4.2, 0], [4.6, 5, 0.9], [0, -1, 0]]
    Vise: [vise, [2.3, 4.3, 0.9], [2.5, 4.6, 1.1]]
    Drill_18V: [cordless drill, [3.0, 4.4, 0.9], [3.25, 4.5, 1.12]]
    Prusa: [3D printer, [3.9, 4.35, 0.9], [4.4, 4.85, 1.45], [0, -1, 0]]
    Spool: [filament spool, [4.05, 4.5, 1.45], [4.25, 4.7, 1.52]]
    Toolbox 1: [toolbox, [2.6, 4.35, 0], [3.1, 4.65, 0.25]]
    Toolbox 2: [toolbox, [0.15, 3.75, 1.3], [0.45, 4.2, 1.55]]
    Board: [whiteboard, [2.6, 4.97, 1.6], [3.8, 5, 2.4], [0, -1, 0]]
    Cabinet: [tool cabinet, [0, 3.6, 0], [0.6, 4.6, 1.3], [1, 0, 0]]
    "Bob's stool": [stool, [3.2, 3.45, 0], [3.55, 3.8, 0.6]]
    Pallet A: [pallet, [5.6, 3.9, 0], [6.8, 4.7, 0.15]]
    Pallet B: [pallet, [5.4, 2.2, 0], [6.6, 3.0, 0.15]]
    Crate 1: [crate, [5.65, 4.0, 0.15], [6.15, 4.6, 0.65]]
    Crate 2: [crate, [6.22, 4.0, 0.15], [6.75, 4.6, 0.6]]
    Crate 3: [crate, [5.7, 4.1, 0.65], [6.1, 4.5, 1.0]]
    Crate 4: [crate, [1.3, 2.5, 0], [1.8, 3.0, 0.4]]
    Drum 1: [oil drum, [5.5, 2.3, 0.15], [6.08, 2.88, 1.03]]
    Drum 2: [oil drum, [1.05, 4.35, 0], [1.63, 4.93, 0.88]]
    Funnel: [funnel, [5.7, 2.5, 1.03], [5.85, 2.65, 1.2]]
    R2: [robot, [3.2, 2.3, 0], [3.8, 2.9, 1.15], [1, 0, 0]]
    Dock: [charging dock, [3.3, 1.3, 0], [3.7, 1.55, 0.3], [0, 1, 0]]
    Trolley: [trolley, [4.2, 2.35, 0], [4.8, 2.85, 0.8]]
    Gloves: [safety gloves, [4.3, 2.45, 0.8], [4.5, 2.6, 0.84]]
    Tin: [paint can, [4.56, 2.6, 0.8], [4.74, 2.78, 1.0]]
    Extinguisher: [fire extinguisher, [5.0, 4.82, 0.9], [5.18, 5, 1.5]]
    Ladder: [ladder, [0, 0.6, 0], [0.2, 1.1, 2.4]]

ward:
  frame: [z, m]
  shell: [6, 5, 2.7]
  camera: [[5.8, 2.5, 1.9], [2, 2.5, 0.7]]
  on_legs: [Bed A, Bed B, tray_table]
  objects:
    Bed A: [hospital bed, [0, 0.7, 0], [2.1, 1.65, 0.65], [1, 0, 0]]
    Bed B: [hospital bed, [0, 3.2, 0], [2.1, 4.15, 0.65], [1, 0, 0]]
    locker_a: [bedside cabinet, [0, 1.8, 0], [0.45, 2.25, 0.8], [1, 0, 0]]
    locker_b: [bedside cabinet, [0, 4.35, 0], [0.45, 4.8, 0.8], [1, 0, 0]]
    jug: [water jug, [0.25, 1.85, 0.8], [0.4, 2.0, 1.05]]
    pills_1: [pill bottle, [0.3, 2.1, 0.8], [0.37, 2.17, 0.92]]
    pills_2: [pill bottle, [2.95, 3.55, 0.9], [3.02, 3.62, 1.02]]
    flowers: [flowers, [0.15, 4.45, 0.8], [0.35, 4.65, 1.25]]
    pillow_a: [pillow, [0.1, 0.9, 0.65], [0.5, 1.45, 0.78]]
    pillow_b: [pillow, [0.1, 3.4, 0.65], [0.5, 3.95, 0.78]]
    chart: [clipboard, [1.7, 3.5, 0.65], [2.0, 3.75, 0.68]]
    slippers: [slippers, [1.55, 1.0, 0], [1.85, 1.25, 0.08]]
    drip: [IV stand, [0.75, 2.75, 0], [0.95, 2.95, 1.9]]
    vitals: [patient monitor, [0, 3.45, 1.4], [0.15, 3.9, 1.75], [1, 0, 0]]
    tray_table: [tray table, [2.7, 3.3, 0], [3.15, 4.0, 0.9]]
    mug: [mug, [2.9, 3.8, 0.9], [3.0, 3.9, 1.01]]
    wheelchair: [wheelchair, [2.6, 1.2, 0], [3.3, 2.1, 0.95], [0, 1, 0]]
    guest_seat: [visitor chair, [1.3, 0.05, 0], [1.8, 0.55, 0.85], [0, 1, 0]]
    basin: [washbasin, [3.3, 4.55, 0.7], [3.9, 5, 0.9], [0, -1, 0]]
    gel: [hand sanitiser, [3.35, 4.85, 0.9], [3.43, 4.93, 1.08]]
    bin_1: [waste bin, [3.45, 4.6, 0], [3.75, 4.9, 0.4]]
    bin_2: [waste bin, [2.75, 0.05, 0], [3.05, 0.35, 0.5]]
    exit: [door, [5.95, 3.4, 0], [6, 4.4, 2.1]]

parlour: {room: [validation, 7], camera: [[-1.5, 2.4, 1.6], [0, 0, 0.9]]}
diner: {room: [validation, 4], camera: [[-1.7, 0.6, 1.6], [-0.2, 0.2, 0.9]]}
study: {room: [validation, 0], camera: [[1.3, -1.3, 1.6], [0, 0, 0.9]]}

classroom:
  frame: [y, mm]
  shell: [6, 6, 3]
  camera: [[3, 0.15, 2.1], [3, 3.5, 0.7]]
  on_legs: [Front desk, Desk 1, Desk 2, Desk 3]
  objects:
    Front desk: ["teacher's desk", [2.2, 4.4, 0], [3.8, 5.1, 0.78], [0, -1, 0]]
    Laptop: [laptop, [2.4, 4.55, 0.78], [2.75, 4.8, 1.0], [0, 1, 0]]
    Globe: [globe, [3.35, 4.6, 0.78], [3.65, 4.9, 1.2]]
    Basket: [paper basket, [2.9, 4.55, 0], [3.2, 4.85, 0.35]]
    Blackboard: [blackboard, [1.5, 5.96, 1.0], [4.5, 6, 2.2], [0, -1, 0]]
    Clock: [wall clock, [2.85, 5.95, 2.35], [3.15, 6, 2.65], [0, -1, 0]]
    Desk 1: [school desk, [1.0, 2.6, 0], [1.8, 3.15, 0.7], [0, 1, 0]]
    Desk 2: [school desk, [2.6, 2.6, 0], [3.4, 3.15, 0.7], [0, 1, 0]]
    Desk 3: [school desk, [4.3, 2.6, 0], [5.1, 3.15, 0.7], [0, 1, 0]]
    Maths book: [textbook, [1.15, 2.7, 0.7], [1.4, 3.0, 0.74]]
    Atlas: [textbook, [2.7, 2.7, 0.7], [3.0, 3.05, 0.75]]
    Reader: [textbook, [0.1, 4.7, 1.1], [0.35, 4.9, 1.14]]
    Pencil case: [pencil case, [2.75, 2.8, 0.75], [2.95, 2.88, 0.8]]
    Lunch: [lunch box, [4.7, 2.75, 0.7], [4.95, 2.95, 0.8]]
    "Mia's bag": [backpack, [4.5, 2.7, 0], [4.85, 2.95, 0.45]]
    "Tom's bag": [backpack, [1.9, 2.0, 0], [2.2, 2.25, 0.42]]
    Bookcase: [bookcase, [0, 4.0, 0], [0.4, 5.2, 1.1], [1, 0, 0]]
    Tank: [fish tank, [0.03, 4.1, 1.1], [0.37, 4.6, 1.45]]
    Piano: [piano, [5.4, 4.0, 0], [6, 5.5, 1.25], [-1, 0, 0]]
    Bench: [piano bench, [4.75, 4.4, 0], [5.1, 5.1, 0.5]]
    Metronome: [metronome, [5.55, 4.2, 1.25], [5.67, 4.32, 1.47]]
    Beamer: [projector, [2.8, 2.7, 2.8], [3.2, 3.05, 3], [0, 1, 0]]
    Heater: [radiator, [0, 0.5, 0.15], [0.12, 1.7, 0.75]]
