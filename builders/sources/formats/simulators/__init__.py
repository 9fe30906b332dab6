"""The scenes of robot simulators: Gazebo, MuJoCo and Habitat. They place solids, and meshes from files of their own."""
