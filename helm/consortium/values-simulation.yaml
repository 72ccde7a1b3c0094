# Ten simulated hospitals, on the sample data. Install the hospital chart with its file of the same name.
simulation:
  hospitals: 10
