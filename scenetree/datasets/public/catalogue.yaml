# Sources, sizes and MD5s as dcase_util and soundata list them. The URLs are untested.
# An archive is [name, bytes, MD5]. disk_gb counts the archives and their extracted files.
dcase2013:
  title: DCASE 2013 scenes (Stowell, Giannoulis, Benetos, Lagrange and Plumbley)
  licence: CC BY 2.0 UK
  parts:
    public:
      address: https://archive.org/download/dcase2013_scene_classification/{name}
      disk_gb: 1.0
      archives:
        - [scenes_stereo.zip, 361748263, 'abdefde136d84de33b0f20a0f13a6b97']
    private:
      address: https://archive.org/download/dcase2013_scene_classification_testset/{name}
      disk_gb: 1.0
      archives:
        - [scenes_stereo_testset.zip, 371994727, null]
tut2016:
  title: TUT Acoustic Scenes 2016 (Mesaros, Heittola and Virtanen)
  licence: experimental, non-commercial use only
  parts:
    development:
      address: https://zenodo.org/records/45739/files/{name}
      disk_gb: 17.4
      archives:
        - [TUT-acoustic-scenes-2016-development.doc.zip, 69671, 'f94ad46eb36325d9fbce5d60f7fc9926']
        - [TUT-acoustic-scenes-2016-development.meta.zip, 28815, '779b33da2ebbf8bde494b3c981827251']
        - [TUT-acoustic-scenes-2016-development.error.zip, 1283, 'a0d3e0d81b0a36ece87d0f3a9124a386']
        - [TUT-acoustic-scenes-2016-development.audio.1.zip, 1070981236, 'e39546e65f2e72517b6335aaf0c8323d']
        - [TUT-acoustic-scenes-2016-development.audio.2.zip, 1067186166, 'd36cf3253e2c041f68e937a3fe804807']
        - [TUT-acoustic-scenes-2016-development.audio.3.zip, 1073644405, '0393a9620ab882b1c26d884eccdcffdd']
        - [TUT-acoustic-scenes-2016-development.audio.4.zip, 1072111347, 'fb3e4e0cd7ea82120ec07031dee558ce']
        - [TUT-acoustic-scenes-2016-development.audio.5.zip, 1069681513, 'a19cf600b33c8f88f6ad607bafd74057']
        - [TUT-acoustic-scenes-2016-development.audio.6.zip, 1072890150, '591aad3219d1155342572cc1f6af5680']
        - [TUT-acoustic-scenes-2016-development.audio.7.zip, 1069265197, '9e6c1897789e6bce13ac69c6caedb7ab']
        - [TUT-acoustic-scenes-2016-development.audio.8.zip, 528461098, 'c4718354f48fcc9dfc7305f6cd8325c8']
    evaluation:
      address: https://zenodo.org/records/165995/files/{name}
      disk_gb: 5.9
      archives:
        - [TUT-acoustic-scenes-2016-evaluation.doc.zip, 69217, 'ef315bf912d1124050646888cc3ceba2']
        - [TUT-acoustic-scenes-2016-evaluation.meta.zip, 5962, '0d5c131fc3f50c682de62e0e648aceba']
        - [TUT-acoustic-scenes-2016-evaluation.audio.1.zip, 1067685684, '7c6c2e54b8a9c4c37a803b81446d16fe']
        - [TUT-acoustic-scenes-2016-evaluation.audio.2.zip, 1068308900, '7930f1dc26707ab3ba9526073af87333']
        - [TUT-acoustic-scenes-2016-evaluation.audio.3.zip, 538894804, '17187d633d6402aee4b481122a1b28f0']
tut2017:
  title: TUT Acoustic Scenes 2017 (Mesaros, Heittola and Virtanen)
  licence: experimental, non-commercial use only
  parts:
    development:
      address: https://zenodo.org/records/400515/files/{name}
      disk_gb: 23.2
      archives:
        - [TUT-acoustic-scenes-2017-development.doc.zip, 54796, '2065495aaf3f1103e795c9899e2af1df']
        - [TUT-acoustic-scenes-2017-development.meta.zip, 104321, '9007fd4772d816590c5db5f5e9568f5d']
        - [TUT-acoustic-scenes-2017-development.error.zip, 1432, '802c700b021769e52a2c1e3b9c117a1b']
        - [TUT-acoustic-scenes-2017-development.audio.1.zip, 1071445248, '251325a9afaaad0326ad1c57f57d514a']
        - [TUT-acoustic-scenes-2017-development.audio.2.zip, 1073453613, 'c26861e05147dc319b4250eb103d9d99']
        - [TUT-acoustic-scenes-2017-development.audio.3.zip, 1073077819, 'a4815775f8a5e629179726ee4cd4f55a']
        - [TUT-acoustic-scenes-2017-development.audio.4.zip, 1072822038, '1732b03afe8c53ef8bba80ba14766e57']
        - [TUT-acoustic-scenes-2017-development.audio.5.zip, 1072644652, '611be754a0c951185c6ae4b7643c19a0']
        - [TUT-acoustic-scenes-2017-development.audio.6.zip, 1072667888, '165a201db800d3ea76fce5a9c2bd97d7']
        - [TUT-acoustic-scenes-2017-development.audio.7.zip, 1073417661, 'c7d79db84264401c0f8680dcc36013ad']
        - [TUT-acoustic-scenes-2017-development.audio.8.zip, 1072381222, '35043f25123439392338c790494c7a19']
        - [TUT-acoustic-scenes-2017-development.audio.9.zip, 1072087738, '0805dcf5d8e6871dc9610182b2efb93a']
        - [TUT-acoustic-scenes-2017-development.audio.10.zip, 1046262120, '5df83a191295a04e290b125c634e13e7']
    evaluation:
      address: https://zenodo.org/records/1040168/files/{name}
      disk_gb: 8.0
      archives:
        - [TUT-acoustic-scenes-2017-evaluation.doc.zip, 53687, '53709a07416ea3b617c02fcf67dbeb9c']
        - [TUT-acoustic-scenes-2017-evaluation.meta.zip, 4473, '200eee9493e8044403e1326e3d05cfde']
        - [TUT-acoustic-scenes-2017-evaluation.audio.1.zip, 1071856687, '3d6dda4445871e9544e0fefe7d14c7d9']
        - [TUT-acoustic-scenes-2017-evaluation.audio.2.zip, 1073362972, '4085ef5fa286f2169074993a4e405953']
        - [TUT-acoustic-scenes-2017-evaluation.audio.3.zip, 1071521152, 'cac432579e7cf2dff0aec7aaed248956']
        - [TUT-acoustic-scenes-2017-evaluation.audio.4.zip, 382756463, '664bf09c3d24bd26c6b587f1d709de36']
tau2019:
  title: TAU Urban Acoustic Scenes 2019 (Heittola, Mesaros and Virtanen)
  licence: experimental, non-commercial use only
  parts:
    development:
      address: https://zenodo.org/records/2589280/files/{name}
      disk_gb: 77.2
      archives:
        - [TAU-urban-acoustic-scenes-2019-development.doc.zip, 11299, '1f6879544e80da70099a191613e7e51f']
        - [TAU-urban-acoustic-scenes-2019-development.meta.zip, 156863, '09782f2097e4735687af73c44919329c']
        - [TAU-urban-acoustic-scenes-2019-development.audio.1.zip, 1657550587, 'aca4ebfd9ed03d5f747d6ba8c24bc728']
        - [TAU-urban-acoustic-scenes-2019-development.audio.2.zip, 1666219450, 'c4f170408ce77c8c70c532bf268d7be0']
        - [TAU-urban-acoustic-scenes-2019-development.audio.3.zip, 1817901591, 'c7214a07211f10f3250290d05e72c37e']
        - [TAU-urban-acoustic-scenes-2019-development.audio.4.zip, 1821710642, 'a6a62110f6699cf4432072acb1dffda6']
        - [TAU-urban-acoustic-scenes-2019-development.audio.5.zip, 1803118466, '091a0b6d3c84b8e60e46940aa7d4a8a0']
        - [TAU-urban-acoustic-scenes-2019-development.audio.6.zip, 1789566029, '114f4ca13e074391b98a1cfd8140de65']
        - [TAU-urban-acoustic-scenes-2019-development.audio.7.zip, 1747953866, '5951dd2968f7a514e2afbe279c4f060d']
        - [TAU-urban-acoustic-scenes-2019-development.audio.8.zip, 1728724513, 'b0b63dc95b327e1509857c8d8a663cc3']
        - [TAU-urban-acoustic-scenes-2019-development.audio.9.zip, 1667106209, '3c32a693a6b111ffb957be3c1dd22e9b']
        - [TAU-urban-acoustic-scenes-2019-development.audio.10.zip, 1632636175, '0ffbf60006da520cc761fb74c878b98b']
        - [TAU-urban-acoustic-scenes-2019-development.audio.11.zip, 1671793546, '599055d93b4c11057c29be2df54538d4']
        - [TAU-urban-acoustic-scenes-2019-development.audio.12.zip, 1672592150, '98b8d162ff3665695c4c910e6c372cc8']
        - [TAU-urban-acoustic-scenes-2019-development.audio.13.zip, 1673481614, 'a356c08b1a5a21d433eba37ef87587f4']
        - [TAU-urban-acoustic-scenes-2019-development.audio.14.zip, 1666137450, 'f8969771e7faf7dd471d1cf78b0cf011']
        - [TAU-urban-acoustic-scenes-2019-development.audio.15.zip, 1675127004, '4758c4b0fb7484faa632266e78850820']
        - [TAU-urban-acoustic-scenes-2019-development.audio.16.zip, 1648240966, 'a18acad9ede8ea76574216feb887f0bc']
        - [TAU-urban-acoustic-scenes-2019-development.audio.17.zip, 1698414214, '1af7703484632f340da5c33662dc9632']
        - [TAU-urban-acoustic-scenes-2019-development.audio.18.zip, 1731093704, 'b67402bf3e08f4da394a7c18756c0fd2']
        - [TAU-urban-acoustic-scenes-2019-development.audio.19.zip, 1745153640, '035db315f19106eb848b6f9b32bcc47c']
        - [TAU-urban-acoustic-scenes-2019-development.audio.20.zip, 1774038704, '9cb28c74911bf8a3eadcf53f50a5b5d6']
        - [TAU-urban-acoustic-scenes-2019-development.audio.21.zip, 1333808800, '0e44ed85c88ec036a9725b4dd1dfaea0']
    evaluation:
      address: https://zenodo.org/records/3063822/files/{name}
      disk_gb: 38.7
      archives:
        - [TAU-urban-acoustic-scenes-2019-evaluation.doc.zip, 7714, '2fd4dc78299fc0d05212ca43dd89d922']
        - [TAU-urban-acoustic-scenes-2019-evaluation.meta.zip, 17611, '0b42d3c337b29d2efe50edd1e9496d7e']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.1.zip, 1718932778, '3dfc50f8dc46f4a83a2e9cf2083d1c2a']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.2.zip, 1720407092, 'cc3d2a4b8e98ce0122317e401d0c6b7d']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.3.zip, 1729024580, 'a4815bdfd889a59f71c586cc834fc5e8']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.4.zip, 1722331995, 'd85f72ef7ae8a60b297da9e5bf478356']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.5.zip, 1721621397, '73c84daf879db5cc4811808794e373de']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.6.zip, 1727147531, '39d3cda72353ee9da88b78164350ff9f']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.7.zip, 1717588287, 'bd6fbf0d9324d1faa72968c162b574d7']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.8.zip, 1718370134, 'd7b4b62156f458865e2bd063b3da39e8']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.9.zip, 1719960073, '7dbc037eca8d1234de8cd677853f72e4']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.10.zip, 1716083192, '9a0b1e0d2647f6241d7b7c0649855cc7']
        - [TAU-urban-acoustic-scenes-2019-evaluation.audio.11.zip, 643469805, 'c2ae0b8d9270d964f8c1d8b5298fea72']
tau2020:
  title: TAU Urban Acoustic Scenes 2020 Mobile (Heittola, Mesaros and Virtanen)
  licence: experimental, non-commercial use only
  parts:
    development:
      address: https://zenodo.org/records/3819968/files/{name}
      disk_gb: 57.9
      archives:
        - [TAU-urban-acoustic-scenes-2020-mobile-development.doc.zip, 18066, '175f40dc3fec144347abad4d2962b7ae']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.meta.zip, 214159, '6eae9db553ce48e4ea246e34e50a3cf5']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.1.zip, 1726039031, 'b1e85b8a908d3d6a6ab73268f385d5c8']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.2.zip, 1782268370, '4310a13cc2943d6ce3f70eba7ba4c784']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.3.zip, 1870468865, 'ed38956c4246abb56190c1e9b602b7b8']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.4.zip, 1879413176, '97ab8560056b6816808dedc044dcc023']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.5.zip, 1823936584, 'b50f5e0bfed33cd8e52cb3e7f815c6cb']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.6.zip, 1827246144, 'fbf856a3a86fff7520549c899dc94372']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.7.zip, 1728630243, '0dbffe7b6e45564da649378723284062']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.8.zip, 1748646043, 'bb6f77832bf0bd9f786f965beb251b2e']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.9.zip, 1780487215, 'a65596a5372eab10c78e08a0de797c9e']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.10.zip, 1726068853, '2ad595819ffa1d56d2de4c7ed43205a6']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.11.zip, 1744480272, '0ad29f7040a4e6a22cfd639b3a6738e5']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.12.zip, 1738707195, 'e5f4400c6b9697295fab4cf507155a2f']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.13.zip, 1835797785, '8855ab9f9896422746ab4c5d89d8da2f']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.14.zip, 1846390881, '092ad744452cd3e7de78f988a3d13020']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.15.zip, 1869032508, '4b5eb85f6592aebf846088d9df76b420']
        - [TAU-urban-acoustic-scenes-2020-mobile-development.audio.16.zip, 436971777, '2e0a89723e58a3836be019e6996ae460']
    evaluation:
      address: https://zenodo.org/records/3685828/files/{name}
      disk_gb: 29.0
      archives:
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.doc.zip, 8030, '2f1ac2991111c6ee1d51bec6e27bd825']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.meta.zip, 28811, 'b8d9bb50faa282be170b81dc57e2b8b3']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.1.zip, 1668607729, '632841f6b1ef9ed962ea61f879967411']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.2.zip, 1674217327, '711fb0469f9b66669a300ebd1de24e9b']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.3.zip, 1672649006, '575e517b826a5faf020be22ce766adf8']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.4.zip, 1665432028, '5919fcbe217964756892a9661323c020']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.5.zip, 1680713648, 'c733767217f16c746f50796c65ca1dd6']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.6.zip, 1670741441, 'f39feb24910ffc97413e9c94b418f7ab']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.7.zip, 1673394812, '90bad61f14163146702d430cf8241932']
        - [TAU-urban-acoustic-scenes-2020-mobile-evaluation.audio.8.zip, 1433443122, '4db5255382a5e5cab2d463c0d836b888']
tau2022:
  title: TAU Urban Acoustic Scenes 2022 Mobile (Heittola, Mesaros and Virtanen)
  licence: experimental, non-commercial use only
  parts:
    development:
      address: https://zenodo.org/records/6337421/files/{name}
      disk_gb: 59.0
      archives:
        - [TAU-urban-acoustic-scenes-2022-mobile-development.doc.zip, 16819, '9c4f610bdb5d3e3e72a17d393a26452a']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.meta.zip, 1538781, '419b6ff6570f1030730352dc80cd8d15']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.1.zip, 1736050960, '8be14bdbd844481dce059ab31fbd2239']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.2.zip, 1791821989, 'e821abda49b069248bb75eab39df7575']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.3.zip, 1878561499, '9c7897f78bb42ca0008936daddf3f8f3']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.4.zip, 1887825128, '53ec3e37c0fc0be75f53c5abbc5300b8']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.5.zip, 1832871840, '528422c33c5d10263203d2c61cb1f3be']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.6.zip, 1836165296, '4759a9465c903e13e57d5e82e791fc28']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.7.zip, 1737838582, '6d545fc83a55a17856a9ccc1ac9aff6b']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.8.zip, 1758317867, '3a2916a9b5d3f43cc7a22a62b180b0d9']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.9.zip, 1790044829, '071f664c86639ad730f7be4e3c39d886']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.10.zip, 1736836871, 'e0839d019e9b77ecbcbb0eff85965530']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.11.zip, 1754618148, 'fc60f1c83726be3963ae14fbcb95eeb4']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.12.zip, 1748795940, '02246547f86c0a814dc63ec65d7033bb']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.13.zip, 1844234922, '88ae9ef884665140d1572d8061725e00']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.14.zip, 1854884822, 'c3f400d74ae90e5190dc518cde43de47']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.15.zip, 1877789093, '85594c6fe4f91c10aa2a410f748103b8']
        - [TAU-urban-acoustic-scenes-2022-mobile-development.audio.16.zip, 435379083, '6e2df8438c69f6789414aeba8cbad9d8']
    evaluation:
      address: https://zenodo.org/records/6591203/files/{name}
      disk_gb: 30.0
      archives:
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.doc.zip, 8056, '885bcd97d13c12571348250a9e132fae']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.meta.zip, 294726, '53ff714b17293c5f973ce233db393416']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.1.zip, 1684954408, '740f80e5a62821f80d0d2c2660fa616c']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.2.zip, 1685855969, '4accb0bd9486c429540770ef4fdd5595']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.3.zip, 1684186384, 'bf8c5c3c6d49c1517ee6e7402e1e7121']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.4.zip, 1683652385, 'bb086c4225119d332e0ceea8234b4435']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.5.zip, 1685227691, 'e4ab8505774526279d6231d6769c3c79']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.6.zip, 1688648060, '270f122ebe737fd2e463165a76f6abbd']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.7.zip, 1685304723, '86d975ee1b4d09b26e1b998f122189e1']
        - [TAU-urban-acoustic-scenes-2022-mobile-evaluation.audio.8.zip, 1451063404, '93b3c7dc8be152f9bf1edbbe8cf8d1b1']
esc50:
  title: ESC-50 (Piczak)
  licence: CC BY-NC 3.0; the ESC-10 clips are CC BY 3.0
  parts:
    development:
      # GitHub generates the zip file on request, so only its CRCs and the list's MD5 can be verified.
      address: https://github.com/karolpiczak/ESC-50/archive/33c8ce9eb2cf0b1c2f8bcf322eb349b6be34dbb6.zip
      disk_gb: 1.6
      list_md5: {esc50.csv: 54a0d0055a10bb7df84ad340a148722e}
      archives:
        - [ESC-50-master.zip, null, null]
