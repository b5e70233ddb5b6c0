//! The names under which GPUs are sold.

/// Each architecture with its products, spelled as [`architecture_of`] reduces them.
const PRODUCTS: &[(&str, &str)] = &[
    ("sm_60", "p100 gp100"),
    ("sm_61", "p4 p40 gtx1050 gtx1060 gtx1070 gtx1080 titanxp"),
    ("sm_70", "v100 v100s gv100 titanv"),
    ("sm_75", "t4 gtx1650 gtx1660 rtx2060 rtx2070 rtx2080 titanrtx"),
    ("sm_80", "a100 a30 a800"),
    ("sm_86", "a2 a10 a10g a16 a40 rtx3050 rtx3060 rtx3070 rtx3080 rtx3090"),
    ("sm_86", "rtxa2000 rtxa4000 rtxa4500 rtxa5000 rtxa5500 rtxa6000"),
    ("sm_89", "l4 l20 l40 l40s rtx4050 rtx4060 rtx4070 rtx4080 rtx4090"),
    ("sm_89", "rtx2000ada rtx4000ada rtx4500ada rtx5000ada rtx6000ada"),
    ("sm_90", "h100 h200 h800 h20 gh200"),
    ("sm_100", "b100 b200 gb200"),
    ("sm_103", "b300 gb300"),
    ("sm_120", "rtx5050 rtx5060 rtx5070 rtx5080 rtx5090 rtxpro4000 rtxpro4500 rtxpro5000 rtxpro6000"),
    ("sm_121", "gb10"),
    ("gfx906", "mi50 mi60"),
    ("gfx908", "mi100"),
    ("gfx90a", "mi210 mi250 mi250x"),
    ("gfx942", "mi300 mi300a mi300x mi325x"),
    ("gfx950", "mi350x mi355x"),
    ("gfx1030", "rx6800 rx6900 rx6950 w6800"),
    ("gfx1031", "rx6700"),
    ("gfx1032", "rx6600 rx6650"),
    ("gfx1034", "rx6400 rx6500"),
    ("gfx1100", "rx7900 w7800 w7900"),
    ("gfx1101", "rx7700 rx7800"),
    ("gfx1102", "rx7600"),
    ("gfx1200", "rx9060"),
    ("gfx1201", "rx9070"),
    ("acm_g10", "a580 a750 a770"),
    ("acm_g11", "a310 a380"),
    ("bmg_g21", "b570 b580"),
    ("pvc", "max1100 max1550"),
];

const BRANDS: &str = "nvidia geforce tesla quadro amd radeon instinct intel arc r tm data center gpu pro";
/// They mark faster bins of one architecture.
const GRADES: [&str; 4] = ["super", "ti", "xtx", "xt"];

/// `name` is in lower case. What follows the product, as in "a100-sxm4-80gb", is ignored.
pub(super) fn architecture_of(name: &str) -> Option<&'static str> {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric());
    let mut product = String::new();
    words.skip_while(|word| word.is_empty() || BRANDS.split(' ').any(|brand| brand == *word)).find_map(|word| {
        product += GRADES.iter().fold(word, |word, grade| word.trim_end_matches(grade));
        PRODUCTS.iter().find(|(_, products)| products.split(' ').any(|known| known == product)).map(|row| row.0)
    })
}

#[cfg(test)]
mod tests {
    use crate::Target;

    #[test]
    fn products_are_known_as_people_and_drivers_write_them() {
        let architecture = |name: &str| Some(name.parse::<Target>().ok()?.architecture());
        for (name, expected) in [
            ("H100", "sm_90"),
            ("NVIDIA H100 80GB HBM3", "sm_90"),
            ("A100-SXM4-80GB", "sm_80"),
            ("a10", "sm_86"),
            (" \"RTX 4090\"", "sm_89"),
            ("rtx3080ti", "sm_86"),
            ("NVIDIA RTX 6000 Ada Generation", "sm_89"),
            ("RTX PRO 6000", "sm_120"),
            ("AMD Instinct MI300X", "gfx942"),
            ("Radeon RX 7900 XTX", "gfx1100"),
            ("Intel(R) Arc(TM) A770 Graphics", "intel_gpu_acm_g10"),
        ] {
            assert_eq!(architecture(name).as_deref(), Some(expected), "{name}");
        }
        assert_eq!(["RTX 6000", "RX 6800M", "H1000", "NVIDIA"].map(architecture), [const { None }; 4]);
        for (expected, products) in super::PRODUCTS {
            assert!(products.split(' ').all(|product| architecture(product).unwrap().ends_with(expected)));
        }
    }
}
