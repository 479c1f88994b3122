# The public data sets. `files` gives each local name its path in the repository and its SHA-256.
abt-buy:
  credit: Köpcke, Thor and Rahm, VLDB 2010, through pyJedAI
  licence: Apache-2.0
  repository: AI-team-UoA/pyJedAI
  commit: 619b00eb18fd536ad51af8b6757d0a1c7955334b
  tables: [abt.csv, buy.csv]
  truth: gt.csv
  files:
    abt.csv: [data/ccer/D2/abt.csv, 8370815f2beaeee938459397ef2343d99abf0a40506351ad8db9a70247e64a37]
    buy.csv: [data/ccer/D2/buy.csv, 75ca7059f38587af57f1843cefcb9a8fe3ad14ae21855ab17593d03f0f02cd82]
    gt.csv: [data/ccer/D2/gt.csv, f78f39dc38609594fe9c8d0f7868a46e51c5684f0a1467b23f9c4a5af219ad7c]
amazon-google:
  credit: Köpcke, Thor and Rahm, VLDB 2010, through pyJedAI
  licence: Apache-2.0
  repository: AI-team-UoA/pyJedAI
  commit: 619b00eb18fd536ad51af8b6757d0a1c7955334b
  tables: [amazon.csv, gp.csv]
  truth: gt.csv
  files:
    amazon.csv: [data/ccer/D3/amazon.csv, 61efedf46fb75455a400b4b50074c8d54a79ef2e232ea0ae97e35a6d4621f2f6]
    gp.csv: [data/ccer/D3/gp.csv, b898594207be2c50acfc1cccb07486db43bc1327f076d2bc10afae2ba84ab89e]
    gt.csv: [data/ccer/D3/gt.csv, ae55ac5a5d971b12d3cf4eba7275d529a6105a64ccd4e58dbc186e710b342b44]
ember/accessories:
  credit: Wang et al., IJCAI 2022
  licence: none stated
  repository: tshu-w/ember
  commit: 26344892b923f361335a92fcaf66671785499cb1
  files:
    test.parquet: [data/ali/datasets/accessories/test.parquet, 01fd6dd2de2c4188bc966da0cfcbb2fc885923a47ede6811164006682bc035a6]
    test_cfm.parquet: [data/ali/datasets/accessories/test_cfm.parquet, 48ac530a743652c5f1a6001d90661822ef75d576a1337b6cb6cb816c4b53fa01]
    test_i.parquet: [data/ali/datasets/accessories/test_i.parquet, 7ed58acf25908b0914ff32ade03fcba5a87a0826306d2c430b757e74b234dc38]
    test_icfm.parquet: [data/ali/datasets/accessories/test_icfm.parquet, bb0c5513d4b71be2f32be4fee6abcc3240b8f6b62227d482c18b0a3be1ae4d46]
    test_iom.parquet: [data/ali/datasets/accessories/test_iom.parquet, 459d79fecf6693a461c467bf33881e98d476e5917e3099e61a23cff0369adc26]
    test_irl.parquet: [data/ali/datasets/accessories/test_irl.parquet, 8bb8bff2cba911defa948f4b5e75afcfd894f70690febf161172373df397d913]
    test_om.parquet: [data/ali/datasets/accessories/test_om.parquet, f9885996494bb084a8f947f07dd79ad09bac2aacd8eb3e77cc8bee6cbd0c6e7c]
    test_rl.parquet: [data/ali/datasets/accessories/test_rl.parquet, 150406d89055ce20d2b57973bffc1f0665f3354d87b2557d141d6a637d07f747]
    train.parquet: [data/ali/datasets/accessories/train.parquet, 27908507d6e39f995b303f6f22ede32c8fa364e692cef90fc6e172b985861b5a]
    val.parquet: [data/ali/datasets/accessories/val.parquet, e0aaf9ae19ea49eb8dbdd499854071f863cf1e34389b2429aad978521b5ddecb]
ember/all:
  credit: Wang et al., IJCAI 2022
  licence: none stated
  repository: tshu-w/ember
  commit: 26344892b923f361335a92fcaf66671785499cb1
  files:
    test.parquet: [data/ali/datasets/all/test.parquet, 2dc2b1d357b487b4375b35f5a23113378119ae57377f16079e962523a67c6010]
    test_cfm.parquet: [data/ali/datasets/all/test_cfm.parquet, 7a6121031fc6071c2bd8a27f2fb2746c4be54b8580dc5081608bac6ef3f02d48]
    test_i.parquet: [data/ali/datasets/all/test_i.parquet, b4a96b6ddefd77d86079722ddd28feefb380b4b91ca5860ca8dec616c0d3ee45]
    test_icfm.parquet: [data/ali/datasets/all/test_icfm.parquet, 6653073ca752b0b2b629a08d4c581dd72e6e348af34dd97e3cc75aebb6425abb]
    test_iom.parquet: [data/ali/datasets/all/test_iom.parquet, 29d4ceb35407ed60b39314649e9d95ab4f8d11ecbbea4bb29db913eb63a5461f]
    test_irl.parquet: [data/ali/datasets/all/test_irl.parquet, ad0add5136d71293b770198e7b527322a18bbd3f66c16f70e6160143a6544eb1]
    test_om.parquet: [data/ali/datasets/all/test_om.parquet, b4e39b721a245b069ff0ca952984ae2ab281df36e2b778a31cafdcf05edf23a4]
    test_rl.parquet: [data/ali/datasets/all/test_rl.parquet, e2834fae645d09ef4c808bc6bc500bcd1b3a4b02b304273e9fd8f187f7d2c736]
    train.parquet: [data/ali/datasets/all/train.parquet, 2d7cb65ec21c98bc152cb0ad0caf69f39f9ca240f91901fed5e8173e27c8f347]
    val.parquet: [data/ali/datasets/all/val.parquet, af168c54d0a5f64189f2ba92e01e5b74c079af82e6d0729b7603ff788b0bad45]
ember/clothing:
  credit: Wang et al., IJCAI 2022
  licence: none stated
  repository: tshu-w/ember
  commit: 26344892b923f361335a92fcaf66671785499cb1
  files:
    test.parquet: [data/ali/datasets/clothing/test.parquet, cf48d4f7d0fa03fa2387cf718f0b51d4953273b5918d47f114e265b59b351914]
    test_cfm.parquet: [data/ali/datasets/clothing/test_cfm.parquet, b90fdf8e152e4a1f4646d42c6ca48ba5d56a4f9fa8006f343149c449beb30abf]
    test_i.parquet: [data/ali/datasets/clothing/test_i.parquet, e506f11212e333cf33e15953454f6f770ccf121f8b9181030968a54ae3573b4f]
    test_icfm.parquet: [data/ali/datasets/clothing/test_icfm.parquet, 414d124b03f8eb423a18c4f62a2f917282c12688567a2addd02807a5f068777b]
    test_iom.parquet: [data/ali/datasets/clothing/test_iom.parquet, b414d1fc4d0d79f52e02528efa4aa656ff637be18678b04be714f0beb8319bf8]
    test_irl.parquet: [data/ali/datasets/clothing/test_irl.parquet, 72f4ceb8e82ac43bda1170bdb2d2b4ebc0965203ae5c996f069769b2d327f68d]
    test_om.parquet: [data/ali/datasets/clothing/test_om.parquet, 671161a56a27dbb831d3f812234621dbcec95839184ca6691cf0cacf3ccf3023]
    test_rl.parquet: [data/ali/datasets/clothing/test_rl.parquet, d3793cf2e202b29246c27e94ea3a54d93b5c899c9a70a1c21a1bbc7013d1cd24]
    train.parquet: [data/ali/datasets/clothing/train.parquet, c81626878060bd8156f05fa95f265dce37b9e3e74d2ff0b497b390d477b571df]
    val.parquet: [data/ali/datasets/clothing/val.parquet, 197f04c21ee5310c4e330198b815c50e461828dc931c5b9a994a0cb7a2b25a48]
ember/shoes:
  credit: Wang et al., IJCAI 2022
  licence: none stated
  repository: tshu-w/ember
  commit: 26344892b923f361335a92fcaf66671785499cb1
  files:
    test.parquet: [data/ali/datasets/shoes/test.parquet, 056d29c322438b098b8778dc05c303d78a277c79eab5d6246eb91257ee57739d]
    test_cfm.parquet: [data/ali/datasets/shoes/test_cfm.parquet, f6d44e9a6ac6fd16fbb44e48f11041e3326312b164283feb96d8f1a985c6f86a]
    test_i.parquet: [data/ali/datasets/shoes/test_i.parquet, c206feb3b6f09a2fe75570d5d75a6b8fefac274cdce4e0ed70cfe0bc8000b6fc]
    test_icfm.parquet: [data/ali/datasets/shoes/test_icfm.parquet, 8862d82964e469dfe2cbf0043bedd64a9e50ea23c5988c13d1d470bf05499659]
    test_iom.parquet: [data/ali/datasets/shoes/test_iom.parquet, 1913db26f33de95f23945d88eca90e6a40e73be5c44f14e8e569a31c12bfa97d]
    test_irl.parquet: [data/ali/datasets/shoes/test_irl.parquet, 59cb9c3711ef47ebe5140e8e6ce82612f9280d2b08a1ee72bc538f57e03b19d4]
    test_om.parquet: [data/ali/datasets/shoes/test_om.parquet, e3deead964bf54640492140a1107f04dd77e9fc06b569c2f678442c0548a4039]
    test_rl.parquet: [data/ali/datasets/shoes/test_rl.parquet, dc6edd2d7aaa9f968de0f55bcd66aeaf45ec8fa59e9fa27dee126530e2bf51e2]
    train.parquet: [data/ali/datasets/shoes/train.parquet, 464379caa78908d1cc50ef2e2016135d99c06bba774bd203220391f376750a97]
    val.parquet: [data/ali/datasets/shoes/val.parquet, 13041710717d6d153f629c331bfc5568ea6059ed7f837fc7f6d36de2cdad6581]
fairem/cameras:
  credit: Shahbazi et al., VLDB 2023
  licence: MIT
  repository: UIC-InDeXLab/FairEMRepro
  commit: 843caa5c081092d9306cd21e08d925735b1e3637
  files:
    test.csv: [data/Cameras/test.csv, 74769a8298a35db3f58ae63a628ec1f047257603e7cbbb39b7a914b8f26de54b]
    rules.preds.csv: [brm_results/Cameras/preds.csv, db8c2f631067b75cc3216e78fecfc8f6bdf4914d20eb260b1c55c28318db8a2d]
    deepmatcher.preds.csv: [deepmatcher_results/Cameras/preds.csv, d61fdc25391ece4c7b8805a6d8ab6b00a4007a7698fd01267c169821aa61f5f9]
    deepmatcher.scores.csv: [deepmatcher_results/Cameras/scores.csv, a889cac16ec5c4475ee9e125ee78c2e65d6a909342e3e64a2be2ac7be7178a64]
    ditto.preds.csv: [ditto_results/Cameras/preds.csv, 6378710fea626879a662f3b1fbbac6dfaf9531eaeb9863250f6674eb1c67c2f0]
    ditto.scores.csv: [ditto_results/Cameras/scores.csv, 6ea53ce24a9e19b638a009e1a685e82d0f808abdabcacfde4c14bb9ff9bbffff]
    decision-tree.preds.csv: [dt_results/Cameras/preds.csv, 25d73872732c784bcbf13b16111d7bc01cdfc1ca46ac38a25508918b7921f06a]
    decision-tree.scores.csv: [dt_results/Cameras/scores.csv, 6d123e55c171dbb03a2117437da85f47c76bc546bf074ce771986a14568547ea]
    gnem.preds.csv: [gnem_results/Cameras/preds.csv, 1fe696cb389b13f2a2df6b309e0d6b6193e4869fc6d51e4c018b88bd0f26bdbf]
    gnem.scores.csv: [gnem_results/Cameras/scores.csv, 861117c3ca46a1ff1bde4e00580ebb2ea919a4f6ba6d1996c6d55936576ad4e8]
    hiermatcher.preds.csv: [hiermatcher_results/Cameras/preds.csv, d928135319cb8db73ebb6d45ec5610f323c379e292a508b4edf2058c67941f7b]
    hiermatcher.scores.csv: [hiermatcher_results/Cameras/scores.csv, bb123d5aaa364a24edee43d9bbc71a271fbe352d0be26416098aaaabe4a2b246]
    logistic.preds.csv: [lg_results/Cameras/preds.csv, 25d73872732c784bcbf13b16111d7bc01cdfc1ca46ac38a25508918b7921f06a]
    logistic.scores.csv: [lg_results/Cameras/scores.csv, 6a977c781d376d614ec4a91b3508edd3ff4fede9e2e55aa72e0629fd28f5d7ea]
    linear.preds.csv: [ln_results/Cameras/preds.csv, ffaa0b072860fe7835afc5001bf1daf1d21f050f53ce72d89d8c48f9f6056d3a]
    linear.scores.csv: [ln_results/Cameras/scores.csv, 6d123e55c171dbb03a2117437da85f47c76bc546bf074ce771986a14568547ea]
    mcan.preds.csv: [mcan_results/Cameras/preds.csv, 1461bb9fbdd7b0e1f95b8d5198b1528f5a1eee2967b75f4d1f940e7bf76b3b13]
    mcan.scores.csv: [mcan_results/Cameras/scores.csv, ac7926a293ddaa8e5a063209fd93b7bf3b45ff26475d78a22bcbbff89a50dd16]
    naive-bayes.preds.csv: [nb_results/Cameras/preds.csv, 25d73872732c784bcbf13b16111d7bc01cdfc1ca46ac38a25508918b7921f06a]
    naive-bayes.scores.csv: [nb_results/Cameras/scores.csv, 6d123e55c171dbb03a2117437da85f47c76bc546bf074ce771986a14568547ea]
    random-forest.preds.csv: [rf_results/Cameras/preds.csv, 25d73872732c784bcbf13b16111d7bc01cdfc1ca46ac38a25508918b7921f06a]
    random-forest.scores.csv: [rf_results/Cameras/scores.csv, adbcd5a791bbdc37899b077026befc6152afa693fed46ca7511b465e64e6bf7d]
    svm.preds.csv: [svm_results/Cameras/preds.csv, 25d73872732c784bcbf13b16111d7bc01cdfc1ca46ac38a25508918b7921f06a]
    svm.scores.csv: [svm_results/Cameras/scores.csv, e9b2cb8818a73226f5d6d74f0121949c07f1db8506ae4c0a90d8c24777540642]
fairem/cricket:
  credit: Shahbazi et al., VLDB 2023
  licence: MIT
  repository: UIC-InDeXLab/FairEMRepro
  commit: 843caa5c081092d9306cd21e08d925735b1e3637
  files:
    test.csv: [data/Cricket/test.csv, 02f338b4b0fcadd207ca26de039f10522788418a9d88c1f020aa140f3abe8a16]
    rules.preds.csv: [brm_results/Cricket/preds.csv, 9189de44a5396e3ec139d5a95562d58710b0f094fd89147b8e6acc13cf491cc8]
    deepmatcher.preds.csv: [deepmatcher_results/Cricket/preds.csv, c46b4fd0d060c81028f07b49dc1348136e17d576ef52f102b6e266575e2e5fd7]
    deepmatcher.scores.csv: [deepmatcher_results/Cricket/scores.csv, 4ebd623c19651153e96d85e44f417c51178b59ce4b16b426d1a896e323ff401e]
    ditto.preds.csv: [ditto_results/Cricket/preds.csv, 89b6dbcc83e333c45b478b83fa4e2ef9573a23cbb7de337f69a809c94cb37c35]
    ditto.scores.csv: [ditto_results/Cricket/scores.csv, b36107a7015145298d93fdb214e41a45188233f924a45924668733027caba2fa]
    decision-tree.preds.csv: [dt_results/Cricket/preds.csv, 3af9c0d5f85ec1507bf6205fcd4a2b9131a28b2f7fb8ac5d84c4403490e2d4a8]
    decision-tree.scores.csv: [dt_results/Cricket/scores.csv, d0dc48022a5f0ee9a9186f5ec5594014a3ea0b6c57e0f6ec56048c6ae163ce19]
    gnem.preds.csv: [gnem_results/Cricket/preds.csv, 89b6dbcc83e333c45b478b83fa4e2ef9573a23cbb7de337f69a809c94cb37c35]
    gnem.scores.csv: [gnem_results/Cricket/scores.csv, 08e7a0d1cb9faedcc1b4de70b5e3d4591b1aad4072030698b4fff7c6f09cc184]
    hiermatcher.preds.csv: [hiermatcher_results/Cricket/preds.csv, 89b6dbcc83e333c45b478b83fa4e2ef9573a23cbb7de337f69a809c94cb37c35]
    hiermatcher.scores.csv: [hiermatcher_results/Cricket/scores.csv, 6a74627079bb4edd6eab9ed14b246a4bfd191ad355bc84a8d1cbf4b7756f4274]
    logistic.preds.csv: [lg_results/Cricket/preds.csv, 1d51567465b35a61229a37357945d73b7aaf9afec3e6738f2759acc1b4048725]
    logistic.scores.csv: [lg_results/Cricket/scores.csv, f4992eb3450f3b456fc5453634e1dd8c2123092b6da47c20bcff264cf9d10574]
    linear.preds.csv: [ln_results/Cricket/preds.csv, 5704a3f9eef0a2090ec8ca076fd7466134ef07abcf9fe9aca47021ee541cab66]
    linear.scores.csv: [ln_results/Cricket/scores.csv, 8b9d6c8e36b9bdc218538fb540776e664d4bb62e8a690af2215b5785aed7e764]
    mcan.preds.csv: [mcan_results/Cricket/preds.csv, ec71274a8e2aac86a4873465d3b3b3b4113782baf47e0b37a7f00328166da4c1]
    mcan.scores.csv: [mcan_results/Cricket/scores.csv, 73097f6394b5fc9854c5d50ea290c80813755f621732324fa1bc2824754db045]
    naive-bayes.preds.csv: [nb_results/Cricket/preds.csv, f9e5d087516036a2532bc99603071da5544c3459c8382cd882ff29cf0a8cb8be]
    naive-bayes.scores.csv: [nb_results/Cricket/scores.csv, cef313f854d2922766c071b6a979f9c6410480c4eaf23856f30a566e7e1938ab]
    random-forest.preds.csv: [rf_results/Cricket/preds.csv, cc99b255a0bd76f07b76a393d7ed5c6144eeca687fc79967ce39afb6124a0b51]
    random-forest.scores.csv: [rf_results/Cricket/scores.csv, f9841335a469779b8225c96bc281144fbfbedf49fbd6ff02712e65f30682fde6]
    svm.preds.csv: [svm_results/Cricket/preds.csv, 68db82315b623a9b7fa8797c8f3b7d295269d50843f7314feddb8f48680115f8]
    svm.scores.csv: [svm_results/Cricket/scores.csv, 26aab06cfd5d085684f37816e0f70d7b5d712f3212290adae3748dddcc0b6ac1]
fairem/dblp-acm:
  credit: Shahbazi et al., VLDB 2023
  licence: MIT
  repository: UIC-InDeXLab/FairEMRepro
  commit: 843caa5c081092d9306cd21e08d925735b1e3637
  files:
    test.csv: [data/DBLP-ACM/test.csv, 691b5e9a949a1f8d1a45b12e2160fd176a531c7911b27e815e54a15f8bb6f5dc]
    rules.preds.csv: [brm_results/DBLP-ACM/preds.csv, 80d9cf25d4b9eaf01c21666659e8cf787dc8fbedb54d1eb22ee99668a4bd2578]
    deepmatcher.preds.csv: [deepmatcher_results/DBLP-ACM/preds.csv, be744f0563e191b5cc90647b47f495beca6e8e1b38e4329c1b605ff0801c1ef7]
    deepmatcher.scores.csv: [deepmatcher_results/DBLP-ACM/scores.csv, 7084b17622d66c7cf052912a16b9b85954f31a7fa5e9d9919cb5786e3a2373a5]
    ditto.preds.csv: [ditto_results/DBLP-ACM/preds.csv, ece2d5f05c55e6516c59f83a3ef31a818374cc725cd0829f8845d4971868c85d]
    ditto.scores.csv: [ditto_results/DBLP-ACM/scores.csv, 47b530ac055a64473a1db4d9e4d7c6a1eeac8a093e08d88a57d5b5ef66b53f8c]
    decision-tree.preds.csv: [dt_results/DBLP-ACM/preds.csv, cb2571e7c27b45decb003790504a536755b3860f516082d990f02753d20b6cd2]
    decision-tree.scores.csv: [dt_results/DBLP-ACM/scores.csv, 95ab06ff8faacca0793ddbc181d4aec7d2dd77c151e57ceac3581f2a08624662]
    gnem.preds.csv: [gnem_results/DBLP-ACM/preds.csv, 8a27ada7430d92d4a5cf48ba20444da5f77abcbeb6b41dc75ea6fd465a3c410c]
    gnem.scores.csv: [gnem_results/DBLP-ACM/scores.csv, ef3d3c83ff9e62d4478675ec77f542bc54f724f2f6d5fb62726538f3eb561d9e]
    hiermatcher.preds.csv: [hiermatcher_results/DBLP-ACM/preds.csv, beffefe1b91bdcc04aa9c204675e7b78d45f661380105401f7ee0fb1a90fff9b]
    hiermatcher.scores.csv: [hiermatcher_results/DBLP-ACM/scores.csv, 853657ff3f383a832946fa3a4488c2e5edcd57397f682d65c44636ea54160ab9]
    logistic.preds.csv: [lg_results/DBLP-ACM/preds.csv, c0a238ef7099b8585983925d0cc3ba710670bcb8084d3b7dd3549f7ed94af613]
    logistic.scores.csv: [lg_results/DBLP-ACM/scores.csv, d9e794b7f47045d3bc08c2bdc0ad5c4bf70929d237244a0118026b51ec33c3bf]
    linear.preds.csv: [ln_results/DBLP-ACM/preds.csv, e83768cfa1fbeadac7ce8a904ee3a8aea9b4efc7c2c56a9d8e4c1bd924b116e3]
    linear.scores.csv: [ln_results/DBLP-ACM/scores.csv, 3365955d2db9ca01ac0f8715dd940057d438a52b044afd4c51fbf9029ec02370]
    mcan.preds.csv: [mcan_results/DBLP-ACM/preds.csv, a29a4d32a04da57fd4b6e37300cdddc20955681383c609c1f46a518844901537]
    mcan.scores.csv: [mcan_results/DBLP-ACM/scores.csv, eb3c5e88f1098ea43cd8194f3a10a78460495d90d9cefa51101b773f982c732d]
    naive-bayes.preds.csv: [nb_results/DBLP-ACM/preds.csv, c97b6a9de48694b8f3a545f3170c3ce6dc7495e16ec041a4e461d19cb7417ac0]
    naive-bayes.scores.csv: [nb_results/DBLP-ACM/scores.csv, 2cc351301b3500092d0a56d629469a287abf6b05fa20c5dac6893b117e67baba]
    random-forest.preds.csv: [rf_results/DBLP-ACM/preds.csv, ba4a66a92c6bdae76128a45a2b2c4df1663d22cfef3624ee70f40dd8e56603d6]
    random-forest.scores.csv: [rf_results/DBLP-ACM/scores.csv, 8feef0295cee5fa88a7ac6f91c12bce699ab8a429852f7cfb1c5e1c02002a8b9]
    svm.preds.csv: [svm_results/DBLP-ACM/preds.csv, 4213c99462ad472818c1fafbc687bc491c06e6039b9b691ddaa4a17c581e4fc1]
    svm.scores.csv: [svm_results/DBLP-ACM/scores.csv, f493d09a7be27396f4287913f0697c24c7337e2a5e4b5fee05956ca7c9d0332a]
fairem/dblp-scholar:
  credit: Shahbazi et al., VLDB 2023
  licence: MIT
  repository: UIC-InDeXLab/FairEMRepro
  commit: 843caa5c081092d9306cd21e08d925735b1e3637
  files:
    test.csv: [data/DBLP-Scholar/test.csv, 81e1ce8dd8d826c1cacf3bf5a9f872d54357b0822612fb77f2add645f0a831e7]
    rules.preds.csv: [brm_results/DBLP-Scholar/preds.csv, fb7aab9326614732d3e89f6ef859eb457a24f9bff8c54d09ab2d1141469c3045]
    deepmatcher.preds.csv: [deepmatcher_results/DBLP-Scholar/preds.csv, 5e70a1f68951afd5168a188e9cd60c6f6d46018e0d94cf2c82cb57a460bb00ab]
    deepmatcher.scores.csv: [deepmatcher_results/DBLP-Scholar/scores.csv, 7c02e49552377f8fe3b0bf013fb61fa46ed2d89dbd150b41f341c552916fb82a]
    ditto.preds.csv: [ditto_results/DBLP-Scholar/preds.csv, 8e57c0317c4acb7271acce3be9b12a26ce727c62227095c299dad303585c6a0e]
    ditto.scores.csv: [ditto_results/DBLP-Scholar/scores.csv, 2407f001217770a410ae982062096d151b6163b45d043e514eba44099c614c37]
    decision-tree.preds.csv: [dt_results/DBLP-Scholar/preds.csv, 635e32d44fc8b3df3f55431b35973cb8e337f246bdeec9eee490dc2858005a30]
    decision-tree.scores.csv: [dt_results/DBLP-Scholar/scores.csv, dee10079f654bd4a130d1ab03596da493204430d9202c09907e5bd9afcf35455]
    gnem.preds.csv: [gnem_results/DBLP-Scholar/preds.csv, 09d903b4acf1b999c4532c0a1d8920733fdbe5dabe3749133347159b3f5984cc]
    gnem.scores.csv: [gnem_results/DBLP-Scholar/scores.csv, 6965802b00d13ac3f737a698548677585beab1ab619b53e6969445bbe5abac8e]
    hiermatcher.preds.csv: [hiermatcher_results/DBLP-Scholar/preds.csv, 7cc92901efa8d16605d79830324729149cfaac168fcc068fb590539335705e86]
    hiermatcher.scores.csv: [hiermatcher_results/DBLP-Scholar/scores.csv, 47b9f4744b477eb90aa3793719ef6e3bf6633cf33bdf01d8d852933ac530261d]
    logistic.preds.csv: [lg_results/DBLP-Scholar/preds.csv, f36d8c2d4900cd99e52589748b68d4eb7d7cbbae444cacb3e3758d5237d09e4d]
    logistic.scores.csv: [lg_results/DBLP-Scholar/scores.csv, 9d890a16d60ef734b4a5f2383b3bc8b0f17f533ad59fd7f45bfb7c14b2614c60]
    linear.preds.csv: [ln_results/DBLP-Scholar/preds.csv, ebbb1c92f786f7b2885501dc201a98c00907e90d8261781c461eb1140e8017cb]
    linear.scores.csv: [ln_results/DBLP-Scholar/scores.csv, 2cc6b16f187601358dd1216bc2d2abc62fb32daaf71be66d778509f4a9bdba41]
    mcan.preds.csv: [mcan_results/DBLP-Scholar/preds.csv, b48ea094544602b88b52c61cdf4b465fdc26e11ad543fa8ff147de7d8b5abe54]
    mcan.scores.csv: [mcan_results/DBLP-Scholar/scores.csv, 0a16a64b9cfe132d4c99a37d6dec8893b12225b05436c13920c704c6f1b5a064]
    naive-bayes.preds.csv: [nb_results/DBLP-Scholar/preds.csv, f36d8c2d4900cd99e52589748b68d4eb7d7cbbae444cacb3e3758d5237d09e4d]
    naive-bayes.scores.csv: [nb_results/DBLP-Scholar/scores.csv, 500997560fd49557040227d9b70c1b3aca6d5e5af053f04cc102706371d3fc48]
    random-forest.preds.csv: [rf_results/DBLP-Scholar/preds.csv, 635e32d44fc8b3df3f55431b35973cb8e337f246bdeec9eee490dc2858005a30]
    random-forest.scores.csv: [rf_results/DBLP-Scholar/scores.csv, 10c9c83c8b8234cc7d3824d76742dc08352c7bf43e9ad3d302ce110731687d53]
    svm.preds.csv: [svm_results/DBLP-Scholar/preds.csv, df3ff879af2e43037d259e9753b2623287e5126ffd4363902e7d5a9444f94b0e]
    svm.scores.csv: [svm_results/DBLP-Scholar/scores.csv, a2aa3039fb7dfd08b73532009993cce61206468e997e562724929448171d720b]
fairem/itunes-amazon:
  credit: Shahbazi et al., VLDB 2023
  licence: MIT
  repository: UIC-InDeXLab/FairEMRepro
  commit: 843caa5c081092d9306cd21e08d925735b1e3637
  files:
    test.csv: [data/iTunes-Amazon/test.csv, dfe76b2a5aaf5e8d134f8c4501bb61105d371cbcfe42ac05b9955ab9467dac86]
    deepmatcher.preds.csv: [deepmatcher_results/iTunes-Amazon/preds.csv, ced0ae0c050319e7a81378772f9051d10ca453f25fce15838e96a78a85a49b31]
    deepmatcher.scores.csv: [deepmatcher_results/iTunes-Amazon/scores.csv, 72efb462133ceca3821841d73b35eddf081207374df9516f8de806e305a0e873]
    ditto.preds.csv: [ditto_results/iTunes-Amazon/preds.csv, f47ca43d65bafd1d31ea9203716d405a5d86ff2422725c2a0f2c2fc7261e2a11]
    ditto.scores.csv: [ditto_results/iTunes-Amazon/scores.csv, c2a11c5492389a7c42d7ff05417e44b47fddd1371c868b52de6eaacf110beef6]
    decision-tree.preds.csv: [dt_results/iTunes-Amazon/preds.csv, c8ff242d600a9c7b9a7a4920e9e94eccb6b3dd7c3699958982e10bd0647e9dac]
    decision-tree.scores.csv: [dt_results/iTunes-Amazon/scores.csv, 6f347f98058759c89c7dd2a805238b443f442bc4d74eac6532e9a950ff8fbe20]
    gnem.preds.csv: [gnem_results/iTunes-Amazon/preds.csv, fe5436d6d7f92cf485c5e693754b028b9f1b76e8f26edc007d0cd5a9a2661faf]
    gnem.scores.csv: [gnem_results/iTunes-Amazon/scores.csv, aad5000c42324ba1756face5e2e77f457a1bf5f74d60f0b17e2aed1cbda5a9d7]
    hiermatcher.preds.csv: [hiermatcher_results/iTunes-Amazon/preds.csv, e131479b94b49f61b3442cf7af6a7c77de85d0e71f324fb3f8e8b1bba129cbff]
    hiermatcher.scores.csv: [hiermatcher_results/iTunes-Amazon/scores.csv, e3ff82c5ee9eb88a9eb7d326348ddff3ab774d67a24eaf5aa03009c5144fdddd]
    logistic.preds.csv: [lg_results/iTunes-Amazon/preds.csv, 192ef91dc08356b9e7f86459eeeda3c5b3a3686c6103d003dc712c9f73253873]
    logistic.scores.csv: [lg_results/iTunes-Amazon/scores.csv, 36cd1178e8130e00793be599277d792a06b3faf6797c130b0722c78b71e4a714]
    linear.preds.csv: [ln_results/iTunes-Amazon/preds.csv, 582b0ca926261b0f3e676c003c4a85b60fb956c9ff794683cd608feb246f4917]
    linear.scores.csv: [ln_results/iTunes-Amazon/scores.csv, a641398e96fc4512d44c099f8553fdadebd26d168b0b3391f86c54061d13a74a]
    mcan.preds.csv: [mcan_results/iTunes-Amazon/preds.csv, a14ab3410af587cc7e47402a768c1b166d77ccc32b1b66f5368374615c9c12b9]
    mcan.scores.csv: [mcan_results/iTunes-Amazon/scores.csv, c038f66d18e186f4e81232ab10a7565292b4aab12e22e131a775ee7eaf3f48c0]
    naive-bayes.preds.csv: [nb_results/iTunes-Amazon/preds.csv, 6294c05bb72a2f8fe80d5d5abf4be64d3166c916df6976fc5e1826eb5141bd67]
    naive-bayes.scores.csv: [nb_results/iTunes-Amazon/scores.csv, 9010c478bd107cee96a1756e1a71d6c343bbd7aa06fe073c3a872107ea2d6a2b]
    random-forest.preds.csv: [rf_results/iTunes-Amazon/preds.csv, 568b67f1106bd0465c92d258451a73d169137fa3e81055268f4a6bf8848cf16d]
    random-forest.scores.csv: [rf_results/iTunes-Amazon/scores.csv, d6fb77f216596d3057f7c08b49ea3e1eab365e5e76442c886a8f0c1ad76f3633]
    svm.preds.csv: [svm_results/iTunes-Amazon/preds.csv, 7a6c93bb338a8a73bdd7066d9082233281a2b18b2120154cf4927b028a445078]
    svm.scores.csv: [svm_results/iTunes-Amazon/scores.csv, 8b57366de3c46a4c6d4c9e7a8dc6d707fb1cbc7f217615ef8c0dee7d58c8f266]
fairem/shoes:
  credit: Shahbazi et al., VLDB 2023
  licence: MIT
  repository: UIC-InDeXLab/FairEMRepro
  commit: 843caa5c081092d9306cd21e08d925735b1e3637
  files:
    test.csv: [data/Shoes/test.csv, ef620f6ebcfc6eed9d1e2a698535d790496a7491febae5edadfa04c7a9decb8e]
    deepmatcher.preds.csv: [deepmatcher_results/Shoes/preds.csv, d30b60c5cc947de568e5c82783743f77c4ebfafc1467e7e6600776b6071128a2]
    deepmatcher.scores.csv: [deepmatcher_results/Shoes/scores.csv, d224b6f7296ed4d461b27501e326c4f068b7edf284365e0f93fb33b62e0da459]
    ditto.preds.csv: [ditto_results/Shoes/preds.csv, 9e757ccf3b8175268847f955215ae47de34598332848a140f305931ee0528bc8]
    ditto.scores.csv: [ditto_results/Shoes/scores.csv, c113923e082f6845b2bccc96db73ea44fcd9ed083ed5522bb7fd323823c24f03]
    decision-tree.preds.csv: [dt_results/Shoes/preds.csv, 18bd47ca8e5504784fea0efd77020d8c17fc42ff053a0768dda735d8ff381ff4]
    decision-tree.scores.csv: [dt_results/Shoes/scores.csv, 0042a2f6afca6c2537e45a94934b017f19f135fe4b92d32de7af387b06ba71c1]
    gnem.preds.csv: [gnem_results/Shoes/preds.csv, 5e9633e5b4d80dc54b864d70eab5954fb0c231b7a8976096b5c511cb5b5c92d4]
    gnem.scores.csv: [gnem_results/Shoes/scores.csv, 3b192e1e208ca13d7057a61aea37647a525e9b4aec0770452ba75f1e86f1a8ae]
    hiermatcher.preds.csv: [hiermatcher_results/Shoes/preds.csv, 08bb0604879fbf601016a7a3d581daa5ef6f468ad49feb02fd1cc32d935682ec]
    hiermatcher.scores.csv: [hiermatcher_results/Shoes/scores.csv, 2567c82b845e2585ad0449010233476334cf049617f4a6336e898e2e47239a9f]
    logistic.preds.csv: [lg_results/Shoes/preds.csv, 18bd47ca8e5504784fea0efd77020d8c17fc42ff053a0768dda735d8ff381ff4]
    logistic.scores.csv: [lg_results/Shoes/scores.csv, 6fc692207dfc515f186111fe0bb54c8ff4994d9c64f49f67bbd33f72165ce3a8]
    linear.preds.csv: [ln_results/Shoes/preds.csv, bc86f715ed6f3c28a092abbdd6ece5e4757dff846b817d218d29f17381d81d4c]
    linear.scores.csv: [ln_results/Shoes/scores.csv, 0042a2f6afca6c2537e45a94934b017f19f135fe4b92d32de7af387b06ba71c1]
    mcan.preds.csv: [mcan_results/Shoes/preds.csv, 319db75633ec9e3c52d486e1d09dd2add5cb38f3be129ca1a4aa9e014d1a1ae1]
    mcan.scores.csv: [mcan_results/Shoes/scores.csv, 38bd74617fc91de0086076ff9406ff2034bb62c216fdbbdeacfed00784135569]
    naive-bayes.preds.csv: [nb_results/Shoes/preds.csv, 18bd47ca8e5504784fea0efd77020d8c17fc42ff053a0768dda735d8ff381ff4]
    naive-bayes.scores.csv: [nb_results/Shoes/scores.csv, 0042a2f6afca6c2537e45a94934b017f19f135fe4b92d32de7af387b06ba71c1]
    random-forest.preds.csv: [rf_results/Shoes/preds.csv, 18bd47ca8e5504784fea0efd77020d8c17fc42ff053a0768dda735d8ff381ff4]
    random-forest.scores.csv: [rf_results/Shoes/scores.csv, 10576238fa7fcd9f96da7b381be55ff22fb675b2fa113ed51f6544a73e169af6]
    svm.preds.csv: [svm_results/Shoes/preds.csv, 18bd47ca8e5504784fea0efd77020d8c17fc42ff053a0768dda735d8ff381ff4]
    svm.scores.csv: [svm_results/Shoes/scores.csv, 0bdadbc35ed3e3296ed753779dd55cb494b420989df23522512e563eae2d9f05]
magellan/dirty-dblp-acm:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Dirty/DBLP-ACM/train.txt, c55fcf4f81222c781b760877790357d8da1761d057b05f0f46cf32cfcf3148fe]
    valid.txt: [data/er_magellan/Dirty/DBLP-ACM/valid.txt, 0139a2ec6d283818812a8f0e34a27c5c026ddbb7d709618a0880b540ecd80df6]
    test.txt: [data/er_magellan/Dirty/DBLP-ACM/test.txt, a45a097d2f12ae87ee662faae04fda9b44869c4eef22d15c08e1247f2fcc89fb]
magellan/dirty-itunes-amazon:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Dirty/iTunes-Amazon/train.txt, 1811f447190900f085a08377b97c7c72b34236327991a81df976f2b45275203c]
    valid.txt: [data/er_magellan/Dirty/iTunes-Amazon/valid.txt, 6a1908abc38b60c6eea5f52cb36708164b7e1e5bffe0f1bc69055fe3454b88d6]
    test.txt: [data/er_magellan/Dirty/iTunes-Amazon/test.txt, 7c196a3d988e627edb6b8282288c443932b043a83367be6f6ed87b973fc642d3]
magellan/dirty-walmart-amazon:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Dirty/Walmart-Amazon/train.txt, 465e5448af48e79b3954846df42d77068cf47b984185fd5f7ed581385a499f35]
    valid.txt: [data/er_magellan/Dirty/Walmart-Amazon/valid.txt, e0de4448c3a1acf1fbf9f020e40c964b1c9e2b5cce6e6f9ee943a0b1e0866565]
    test.txt: [data/er_magellan/Dirty/Walmart-Amazon/test.txt, 3d305c3f8ca1e42ae737fea0e59acac15d7928803f3f2225a6b17439b6214fd8]
magellan/structured-amazon-google:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Structured/Amazon-Google/train.txt, 84ef5f7747296990a3775d2c8774949e720df643106b1b447682265f41929b26]
    valid.txt: [data/er_magellan/Structured/Amazon-Google/valid.txt, baa53c43706e979441aaf653698bb477294b6fa16328fd272fcdc56ca040c094]
    test.txt: [data/er_magellan/Structured/Amazon-Google/test.txt, fb4a50692f296435d9ecd4b310acc1318ff7d6d1e13924f0b211d1f906dacbef]
magellan/structured-beer:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Structured/Beer/train.txt, 88efa35036f8f8c2c60bd10abfb79a2207517faaac7c1c0a12eaca29e868a2bc]
    valid.txt: [data/er_magellan/Structured/Beer/valid.txt, 1c8974c31b49cc73925cca57226df2152ae5af3f715a9a26bef542a636f26cdf]
    test.txt: [data/er_magellan/Structured/Beer/test.txt, c715fb3e78c09e80b86202fc190a9d1faa4499fc9cf5df389662e85561a9f26a]
magellan/structured-dblp-acm:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Structured/DBLP-ACM/train.txt, 4f757d2d5dae4f7d7d118b796c683a232b4e11bf000e2012b64f8af95a981a4e]
    valid.txt: [data/er_magellan/Structured/DBLP-ACM/valid.txt, b13444a2bf1a503ed558e782f42b247cf56e16e67be2e58d92d7435161299e2e]
    test.txt: [data/er_magellan/Structured/DBLP-ACM/test.txt, ded891e469b1d08e21269038c984dc761ae2fd5b142b00c46c30fce45adc6e68]
magellan/structured-fodors-zagats:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Structured/Fodors-Zagats/train.txt, 5bc0d4095183b325811460407086ced9ec65e634d6b4e713a87b0e823d32b28a]
    valid.txt: [data/er_magellan/Structured/Fodors-Zagats/valid.txt, c9022749f6c396b75c8cd0e28e3e17710282cfa3b066c6a72172a0c3e3a3453b]
    test.txt: [data/er_magellan/Structured/Fodors-Zagats/test.txt, e821b18cb1f12911d809acd0dfff4e3a5dcf9c0cea160155800d160ef3d60396]
magellan/structured-itunes-amazon:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Structured/iTunes-Amazon/train.txt, 2a6fa5bcbf2b91af2418631db5235ac5a3ba53594509902b43a8b2abc87cea64]
    valid.txt: [data/er_magellan/Structured/iTunes-Amazon/valid.txt, 5c17220ad1f6e721c3ecb5ebb3afa73022865c0618573beeb060a735a796fc42]
    test.txt: [data/er_magellan/Structured/iTunes-Amazon/test.txt, 9eb2cca4636a6f8d598e5ee8b78e033a85627270b805c6de94592c7dd535b135]
magellan/structured-walmart-amazon:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Structured/Walmart-Amazon/train.txt, 092fccd11c1cc1ffe54a702af276641218ce9506e6d60fb5a29a3c67d87892c3]
    valid.txt: [data/er_magellan/Structured/Walmart-Amazon/valid.txt, 4b07b12d5eb411736da03385d7543a34c77e5d9d364c25d67e987ebabc58c92c]
    test.txt: [data/er_magellan/Structured/Walmart-Amazon/test.txt, 85ee132c4e45073a4b5ab8168d5db8af3e354b7b46dae19fd111757c0a6a97f6]
magellan/textual-abt-buy:
  credit: Mudgal et al., SIGMOD 2018
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/er_magellan/Textual/Abt-Buy/train.txt, c1370966c08c246e9cf844b7cd2cf580b2559e9831f1eb3cca560fd53c1bcbb2]
    valid.txt: [data/er_magellan/Textual/Abt-Buy/valid.txt, 14b2c80673434b852febacd1a741c89e2ca0aba1658f4420efe4cbb46f4ef607]
    test.txt: [data/er_magellan/Textual/Abt-Buy/test.txt, df323df317af4ca33132e3c3a666983c5cbc69ef517f61df18f381b4d1662352]
people:
  credit: Splink's historical_50k, from Wikidata, with generated errors
  licence: MIT
  repository: moj-analytical-services/splink_datasets
  commit: 75876d806d9eff72072d21878150ee50a96d5f41
  tables: [records.parquet]
  columns: {id: unique_id, entity: cluster}
  files:
    records.parquet: [data/historical_figures_with_errors_50k.parquet, b8b748402ff37b15c2d5e8a5b9374abe269b9d297aacb7f4c9498365b7cace43]
people/compas:
  credit: ProPublica
  licence: MIT
  repository: UIC-InDeXLab/fair_entity_matching
  commit: a074f4fb795896f9d524ebbbd40a4c820e78e97c
  files:
    tablea.csv: [utils/entitymatching examples/data/Compas/tableA.csv, 92ca5fa5fa1e0136675f5e19c7ba8e7fd434c07abe37de62207451d10c18c27f]
    train.csv: [utils/entitymatching examples/data/Compas/train.csv, ef17d12c12e1ad90925197f4a20370b492ac72a19288e1a5b6ad89122a4bc3ed]
    valid.csv: [utils/entitymatching examples/data/Compas/valid.csv, 2cc0823a1c6b04e2ac5224b86bec8d1ad13fea7552161fa6a8c34dbb60b38f95]
people/csrankings:
  credit: CSRankings
  licence: MIT
  repository: UIC-InDeXLab/fair_entity_matching
  commit: a074f4fb795896f9d524ebbbd40a4c820e78e97c
  files:
    csrankings.csv: [synthetic dataset generator/FacultyMatch/csranking.csv, 3ec92f12c3b1e7d4c7ab6aca82af3425bcb6fac2cbaa0cae6399f6d560e681d7]
wdc-lspc/cameras:
  credit: Primpeli et al., WWW 2019
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/wdc/cameras/train.txt.medium, 76fb71590e6c4c7840e786d5cb8d7a00ab4de47f38cc851b536c856042664d47]
    valid.txt: [data/wdc/cameras/valid.txt.medium, d5345f25a3e4054c04380fdc8379fa20b745ddb51f98f2a695dc064f6644148a]
    test.txt: [data/wdc/cameras/test.txt, 4b3a9adc1f8da860b6f5b5f6e09340f26b31a297ecae2586cffdce287f0c100c]
wdc-lspc/computers:
  credit: Primpeli et al., WWW 2019
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/wdc/computers/train.txt.medium, 4ade17146ff8f13ca38be181bc939eb6a453329f316625bc181c741ad5be8f56]
    valid.txt: [data/wdc/computers/valid.txt.medium, 9d16bd4c8a3101a532cf79cae9adad068fbbbda9b4779149fb64406e2ac8d832]
    test.txt: [data/wdc/computers/test.txt, a2092d76f2c7cc558c8f6362c0e14c38d6723b8fea7a10e83ef9ae83c12c289c]
wdc-lspc/shoes:
  credit: Primpeli et al., WWW 2019
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/wdc/shoes/train.txt.medium, 2cea1d2d6d909527c7d04876d9fa27ec902125a8eaf20937f1d7a8315d6373be]
    valid.txt: [data/wdc/shoes/valid.txt.medium, 353c385a2be057d281c9e4146d26d9c76e41399a4fb0daca4dba7eeabff42b49]
    test.txt: [data/wdc/shoes/test.txt, 6d5e97fa062d118b36f4354ea162c29fc663da00f0f8e50889ac7c21f5f510a0]
wdc-lspc/watches:
  credit: Primpeli et al., WWW 2019
  licence: Apache-2.0
  repository: megagonlabs/ditto
  commit: 52985564a93fb11308439516d3e17a033d43ec8f
  files:
    train.txt: [data/wdc/watches/train.txt.medium, ecc82fdfbd81daf00de1d684532c83ff97a00a4eb101d04a891c68292bd20dfb]
    valid.txt: [data/wdc/watches/valid.txt.medium, 0691a47e732f8c92579e821988d8fc9ed10f041f30046cb81478dee8a0413d9b]
    test.txt: [data/wdc/watches/test.txt, b8bd054a82f2e9ad95ef78af117a4a76e1fc7c687ec7cd70883654f3f1be48d8]
