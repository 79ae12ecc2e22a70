from engine.settings_section import Section, define_setting


class VarianceSettings(Section):
    heading = "Variance"

    ddof: int = define_setting(1, "Degrees of freedom", "Subtracted from the sample count.", ge=0, le=2)
